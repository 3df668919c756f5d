/* Turns the text of one setting into its value. */
#ifndef COLLECTORD_CONFIG_SETTING_H
#define COLLECTORD_CONFIG_SETTING_H

#include "collectord/config/config.h"
#include "collectord/config/file.h"

#define MILLISECOND 1000000ull
#define SECOND (1000 * MILLISECOND)
#define DAY (86400 * SECOND)

struct setting {
    const struct config_file *file;
    const char *key;
    const char *text; /* NULL if absent. */
};

bool setting_says(struct setting setting, const char *word);

/* These set the error of the file, and return false. */
bool setting_refuse(struct setting setting, const char *problem);
bool setting_refuse_range(struct setting setting, struct units_text least, struct units_text most);
bool setting_refuse_below(struct setting setting, const char *what, uint64_t least);

bool setting_choice(struct setting setting, const char *usual, const char *other, bool *is_other);
bool setting_boolean(struct setting setting, bool *value);
bool setting_size(struct setting setting, uint64_t *bytes);
bool setting_duration(struct setting setting, bool may_be_zero, uint64_t *ns);
bool setting_ranges(struct setting setting, struct config_ranges *ranges);
bool setting_cores(struct setting setting, struct config_ranges *cores);

/* A relative path is put behind the first `base_length` bytes of `base`. */
bool setting_path(struct setting setting, const char *base, int base_length, char path[PATH_MAX]);

#endif
