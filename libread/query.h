/* The options of a public reader. Those that the commands have too are in selection.c. */
#ifndef LIBREAD_QUERY_H
#define LIBREAD_QUERY_H

#include "libtrace/include/arrays.h"
#include "libtrace/include/selection.h"

struct globs {
    GPtrArray *patterns; /* NULL matches all. */
    GArray *verdicts;    /* By the index of a name or stream: 0 if not tried, else 1 + the match. */
};

/* All zeros is the whole table. */
struct query {
    struct selection selection;
    struct globs names, hosts;
    int64_t shortest_ns;
    char **columns;       /* NULL for all. */
    int64_t part_from_ns; /* 0 for the first part. */
    int64_t next_part_ns; /* 0 for the last. */
    bool follow, skips_damage;
};

/* Takes "NAME=VALUE". */
bool query_set(struct query *query, const char *option, char error[TRACE_ERROR_SIZE]);
void query_clear(struct query *query);

bool globs_match(const struct globs *globs, const char *text);

static inline bool globs_match_once(struct globs *globs, const char *text, uint32_t index)
{
    uint8_t *verdict = ELEMENT(globs->verdicts, uint8_t, index);

    if (G_UNLIKELY(!*verdict))
        *verdict = 1 + globs_match(globs, text);
    return *verdict - 1;
}

static inline bool query_wants_name(struct query *query, const struct trace_name *name)
{
    return !query->names.patterns || globs_match_once(&query->names, name->text, name->index);
}

static inline bool query_wants_stream(struct query *query, const struct trace_stream *stream)
{
    return !query->hosts.patterns || globs_match_once(&query->hosts, stream->host, stream->index);
}

static inline bool query_wants_column(const struct query *query, const char *name)
{
    return !query->columns || g_strv_contains((const char *const *)query->columns, name);
}

#endif
