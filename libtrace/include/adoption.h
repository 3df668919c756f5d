/*
 * Lets a reader take in what another reader of the same trace has met. The two may be in different
 * processes, so things are given by description. Each call returns the reader's own equal.
 */
#ifndef LIBTRACE_INCLUDE_ADOPTION_H
#define LIBTRACE_INCLUDE_ADOPTION_H

#include "libtrace/include/reader.h"
#include "libtrace/include/samples.h"

/* Which object a function's name comes from. `file_name` is NULL for any other name. */
struct trace_origin {
    uint32_t qualifier_length, path_hash, build_hash;
    const char *file_name;
};

uint32_t trace_name_count(const struct trace_reader *reader);
uint32_t trace_call_count(const struct trace_reader *reader);
struct trace_origin trace_origin_of(const struct trace_name *name);

/* `origin` may be NULL. With one, the text may come back qualified. */
const struct trace_name *trace_adopt_name(struct trace_reader *reader, const char *text,
                                          enum trace_activity activity,
                                          const struct trace_origin *origin);

/* The model's caller is this reader's already. */
const struct trace_call *trace_adopt_call(struct trace_reader *reader,
                                          const struct trace_call *model);

/* The stream and the two ids say which thread it is. The rest is taken only if it `describes`. */
const struct trace_thread *trace_adopt_thread(struct trace_reader *reader,
                                              const struct trace_thread *model, bool describes);

/* Adds what the other has counted while it read. */
void trace_adopt_counts(struct trace_reader *reader, const struct trace_summary *other);

#endif
