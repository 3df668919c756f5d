/*
 * One stream of a cut, as it is written. It keeps the source's ids and its times, to the
 * nanosecond. Only what its events mention is defined, so nothing else of the source gets in.
 */
#ifndef LIBTRACE_CUT_OUTLET_H
#define LIBTRACE_CUT_OUTLET_H

#include "libtrace/cut/call_ids.h"
#include "libtrace/include/cut.h"
#include "libtrace/read/stream.h"
#include "libtrace/write/writer.h"

/* The id of the kind that has only the fields of the type. No segment has that many kinds. */
#define OUTLET_PLAIN_KIND(type) (FORMAT_MAX_IDS - 1 - (type))

struct outlet {
    const struct stream *source;
    const struct load *load; /* Of the chunk that is being copied. */
    const struct trace_excerpt *excerpt;
    struct stacks stacks; /* After the last event. The writer's are as of its last chunk. */
    /* What the ids stand for in the cut. The source may have given them to others since. */
    const struct catalog_thread *threads[FORMAT_MAX_IDS];
    const struct catalog_process *processes[FORMAT_MAX_IDS];
    struct stream_settings settings;
    struct stream_state state;
    struct writer *writer;
    struct call_ids calls;
    bool has_programs; /* It has admitted a thread other than the tracer's own. */
    bool has_started, has_unwritten, has_exits, has_failed;
    char *error;
};

/* Takes over `place`. Call outlet_free() whatever the result. After a failure, the calls that
 * follow do nothing. All times are the stream's own. */
struct outlet *outlet_open(int place, const struct stream *source, const struct load *load,
                           const struct trace_excerpt *excerpt, struct space_rule keep_free,
                           char error[TRACE_ERROR_SIZE]);
void outlet_free(struct outlet *outlet);

/* Defines the source's present thread of this id, or only the process. */
void outlet_admit(struct outlet *outlet, uint32_t thread);
bool outlet_has_thread(const struct outlet *outlet, uint32_t thread);
bool outlet_has_process(const struct outlet *outlet, uint32_t process);

/* Begins the cut proper, with what the source has open on the threads that pass `is_kept`. */
void outlet_begin(struct outlet *outlet, int64_t ns,
                  bool (*is_kept)(void *context, uint32_t thread), void *context);

/* Its thread has been admitted. Its fields are as decoded from the source's present chunk. */
void outlet_add(struct outlet *outlet, const struct stack_event *event, int16_t cpu);
void outlet_make_up(struct outlet *outlet, enum trace_type type, uint32_t thread, uint16_t name,
                    const uint64_t *args, int64_t ns);

/* Call it before the source's next chunk is loaded. */
void outlet_flush(struct outlet *outlet, int64_t ns);

/* From here on, the wall clock has this skew, or the programs are those of another segment. */
void outlet_set_skew(struct outlet *outlet, int64_t ns, int64_t skew_ns);
void outlet_change_segment(struct outlet *outlet);

bool outlet_finish(struct outlet *outlet, int64_t ns, uint64_t stranded);

#endif
