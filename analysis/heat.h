/*
 * The account of each thread, column by column of time, and each job's steps. Columns double their
 * width as the replay goes on, so the memory is bounded. heat_map.h makes pictures of it.
 */
#ifndef ANALYSIS_HEAT_H
#define ANALYSIS_HEAT_H

#include "analysis/analysis.h"

#define HEAT_MAX_COLUMNS 16384
#define HEAT_MAX_CELLS (3u << 20)

enum heat_part { HEAT_WORK, HEAT_RUNTIME, HEAT_WAITING, HEAT_PREEMPTED, HEAT_UNKNOWN, HEAT_PARTS };

struct heat_cell {
    float ns[HEAT_PARTS];
};

struct heat_row {
    const struct replay_thread *thread;
    GArray *cells; /* From first_column on. */
    uint32_t first_column;
    int64_t total_ns[HEAT_PARTS]; /* Of the cells. */
    bool is_helper;               /* No worker, as of the last heat_conclude(). */
    /* The rest is private. */
    int64_t joined_ns;
    int64_t open_ns[HEAT_PARTS]; /* Not yet in the last cell, whose floats would round it away. */
    int64_t open_until_ns;       /* Where that cell ends. */
    int64_t painted_ns;
    int64_t counted_ns; /* When the kernel's counts last came. */
    int64_t polled_until_ns;
    enum trace_activity activity;
    bool is_preempted;
};

struct heat {
    struct report report; /* The caller steps its replay. */
    GPtrArray *rows;      /* By thread; NULL for one that has no time. */
    int64_t origin_ns, column_ns;
    json_t *steps; /* As in a report, as of the last heat_conclude(). */
    /* The rest is private. */
    struct report_options options;
    void *course;
    uint32_t most_columns;
    uint64_t cell_count;
    struct heat_row *counted; /* Its counts come into force after their event. */
};

/* Returns NULL with a message in `error`. What `options` points to must outlive it. */
struct heat *heat_open(const char *directory, const struct replay_options *options,
                       uint32_t most_columns, char error[TRACE_ERROR_SIZE]);
void heat_close(struct heat *heat);

/* Between steps. Afterwards each row adds up to account_of() its thread, as of report.totals. */
void heat_settle(struct heat *heat);

/* Settles it, and finds the steps and the helpers. */
void heat_conclude(struct heat *heat);

/* Opens it, replays all and concludes. Also fails if it is cancelled. */
struct heat *heat_read(const char *directory, const struct replay_options *options,
                       uint32_t most_columns, char error[TRACE_ERROR_SIZE]);

#endif
