/*
 * The YAML file as text, before any value is interpreted. Every scalar is loaded as a string,
 * because libcyaml misreads numbers and booleans in silence. Whatever is absent is NULL.
 */
#ifndef COLLECTORD_CONFIG_YAML_H
#define COLLECTORD_CONFIG_YAML_H

#include "collectord/config/config.h"
#include "collectord/config/file.h"

#define CONFIG_MAX_PER_CORE 256
#define CONFIG_KEY_SIZE 64

struct yaml_core_size {
    char *cores, *size;
};

struct yaml_rings {
    char *size, *on_full, *wait_timeout, *clock;
    struct yaml_core_size *per_core;
    unsigned per_core_count;
};

struct yaml_collector {
    char *threads, *cores;
};

struct yaml_output {
    char *directory, *flush_interval, *rotate_size, *keep_size, *keep_free, *writer,
        *compression_threads;
};

struct yaml_events {
    char **include, **exclude;
    unsigned include_count, exclude_count;
    char *start_paused, *arguments, *ranks, *cores, *selection_file;
};

struct yaml_counters {
    char **spans;
    unsigned spans_count;
    char *rotate_interval;
};

struct yaml_sampling {
    char *enabled, *hertz, *stack_size, *switches;
    char **idle_loops;
    unsigned idle_loops_count;
};

struct yaml_span_trigger {
    char *name, *longer_than;
};

struct yaml_triggers {
    struct yaml_span_trigger *spans;
    char **marks;
    unsigned spans_count, marks_count;
    char *signals, *slowdowns, *hangs, *before, *after, *keep_size, *directory;
};

struct yaml_config {
    char *session;
    struct yaml_rings *rings;
    struct yaml_collector *collector;
    struct yaml_output *output;
    struct yaml_events *events;
    struct yaml_counters *counters;
    struct yaml_sampling *sampling;
    struct yaml_triggers *triggers;
};

/* An empty file gives NULL. The counter sets go straight into `config`. */
bool config_yaml_load(const struct config_file *file, struct yaml_config **loaded,
                      struct config *config);
void config_yaml_free(struct yaml_config *loaded);

/* The line of a key such as "rings.per_core[1].size", or 0. It parses the file again. */
size_t config_yaml_line(const struct config_file *file, const char *key);

#endif
