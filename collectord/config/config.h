/* collectord's settings: defaults, overlaid with a YAML file. */
#ifndef COLLECTORD_CONFIG_CONFIG_H
#define COLLECTORD_CONFIG_CONFIG_H

#include <limits.h>
#include <stdio.h>

#include "libtrace/include/error.h"
#include "libtrace/include/stream_settings.h"
#include "libtrace/include/units.h"
#include "sampler/orders.h"
#include "shm-layout/limits.h"
#include "triggers/orders.h"

#define CONFIG_MAX_THREADS 64

struct config_ranges {
    size_t count; /* 0 means all. */
    struct units_range items[SHM_MAX_RANGES];
};

struct config_core_size {
    struct config_ranges cores;
    uint64_t size;
};

/* As shm-layout/rules.h matches them: * ? [a-z] [!a-z], and backslash to quote. */
struct config_globs {
    size_t count;
    char **items;
};

struct config {
    char session[SHM_MAX_SESSION_BYTES + 1];
    bool names_session; /* The file does, so it wins over CORERING_SESSION. */
    struct {
        uint64_t size; /* A power of two, or 0 to let collectord choose. */
        size_t per_core_count;
        struct config_core_size *per_core;
        bool drop_when_full;
        uint64_t wait_timeout_ns;
        bool force_monotonic_clock; /* clock: auto or monotonic */
    } rings;
    struct {
        unsigned threads;       /* 0 for auto. */
        unsigned older_threads; /* Likewise: output.compression_threads, plus one. */
        struct config_ranges cores;
    } collector;
    struct stream_settings output;
    struct {
        struct config_globs include; /* Both take in the lists of `selection_file`. */
        struct config_globs exclude;
        bool start_paused;
        bool arguments; /* Those of programs are stored. */
        struct config_ranges ranks;
        struct config_ranges cores;
    } events;
    struct {
        size_t set_count;
        char sets[SHM_MAX_COUNTER_SETS][SHM_COUNTERS_PER_SET][SHM_COUNTER_NAME_SIZE];
        struct config_globs spans;
        uint64_t rotate_interval_ns; /* 0 changes sets only on request. */
    } counters;
    struct trigger_settings triggers;
    struct sampling_settings sampling;
    char idle_loops[STREAM_IDLE_LOOPS_SIZE]; /* sampling.idle_loops: each glob ends a line. */
    size_t rule_bytes;                       /* How much of SHM_RULES_SIZE the globs take. */
};

/* 0 for as many as the load needs. */
static inline unsigned config_threads(const struct config *config)
{
    return config->collector.threads ?: config->collector.older_threads;
}

/* A NULL path gives the defaults. `on_notice` may be NULL. On failure nothing needs freeing. */
bool config_load(struct config *config, const char *path, void (*on_notice)(const char *text),
                 char error[TRACE_ERROR_SIZE]);
void config_free(struct config *config);

/* Copies `glob` into one of the lists of `config`. */
bool config_add_glob(struct config *config, struct config_globs *globs, const char *glob,
                     char error[TRACE_ERROR_SIZE]);

/* Writes YAML that loads to the same settings. */
void config_print(const struct config *config, FILE *out);

#endif
