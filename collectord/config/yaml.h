/* The YAML file as a tree of texts, before any value is interpreted. */
#ifndef COLLECTORD_CONFIG_YAML_H
#define COLLECTORD_CONFIG_YAML_H

#include "collectord/config/config.h"
#include "collectord/config/file.h"

#define CONFIG_MAX_PER_CORE 256

struct setting {
    const struct config_file *file;
    char key[64];     /* Such as "rings.per_core[1].size". */
    const char *name; /* The key's last word; NULL in a list. */
    size_t line;
    char *text;            /* NULL unless it is a single value. */
    struct setting *parts; /* Of a section or a list. */
    size_t count;
};

/* Fills `top`, which starts with only its file set, and is to be freed even after a failure. The
 * counter sets go straight into `config`. */
bool config_yaml_load(struct setting *top, struct config *config);
void config_yaml_free(struct setting *top);

/* What is absent has no text and no parts. */
struct setting setting_in(struct setting section, const char *name);

#endif
