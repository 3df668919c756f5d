/* A kind of record is one line of text: its name, then its fields as cr_define() takes them. */
#ifndef SHM_LAYOUT_KINDS_H
#define SHM_LAYOUT_KINDS_H

#include "shm-layout/layout.h"

#define SHM_INTERVAL_KIND "interval track:uint start:time end:time"
#define SHM_MESSAGE_FIELDS " peer:int bytes:uint tag:int channel:uint id:uint"
#define SHM_REACH_FIELD " reach:uint{0=thread,1=process,2=session}"

/* clang-format off */
#define SHM_FOR_EACH_KIND(row)                                                                     \
    row(MARK, "mark")                                                                              \
    row(BEGIN, "begin")                                                                            \
    row(END, "end")                                                                                \
    row(INTERVAL, SHM_INTERVAL_KIND)                                                               \
    row(COUNTER, "counter value:int")                                                              \
    row(GAUGE, "gauge value:float")                                                                \
    row(NOTE, "note text:text")                                                                    \
    row(NOTE_OVER, SHM_INTERVAL_KIND " text:text")                                                 \
    row(COUNTER_AT, "counter value:int at:time")                                                   \
    row(GAUGE_AT, "gauge value:float at:time")                                                     \
    row(CORRECTION, "correction at:time")                                                          \
    row(STATE, "state")                                                                            \
    row(PHASE, "phase")                                                                            \
    row(MEASURE_START, "measure_start")                                                            \
    row(MEASURE_STOP, "measure_stop")                                                              \
    row(TRACK_CREATE, "track_create track:uint")                                                   \
    row(TRACK_READY, "track_ready track:uint")                                                     \
    row(TRACK_RUN, "track_run track:uint")                                                         \
    row(TRACK_SUSPEND, "track_suspend track:uint")                                                 \
    row(TRACK_RESUME, "track_resume track:uint")                                                   \
    row(TRACK_FINISH, "track_finish track:uint")                                                   \
    row(TRACK_DESTROY, "track_destroy track:uint")                                                 \
    row(DEPEND, "depend before:uint after:uint")                                                   \
    row(STEAL, "steal track:uint worker:int bytes:uint")                                           \
    row(PUSH, "push track:uint worker:int bytes:uint")                                             \
    row(DATA_READ, "data_read address:address bytes:uint producer_cpu:int produced:time")          \
    row(DATA_WRITE, "data_write address:address bytes:uint")                                       \
    row(PLACEMENT, "placement address:address bytes:uint node:int")                                \
    row(FLOW_OUT, "flow_out id:uint")                                                              \
    row(FLOW_IN, "flow_in id:uint")                                                                \
    row(SEND, "send" SHM_MESSAGE_FIELDS)                                                           \
    row(MULTICAST, "multicast" SHM_MESSAGE_FIELDS)                                                 \
    row(RECEIVE, "receive" SHM_MESSAGE_FIELDS)                                                     \
    row(NOTICE, "notice text:text")                                                                \
    row(PAUSE, "pause" SHM_REACH_FIELD)                                                            \
    row(RESUME, "resume" SHM_REACH_FIELD)                                                          \
    row(CLOCK, "clock round:uint at:time uncertainty:uint")                                        \
    row(GAP, "gap dropped:uint waits:uint wait_ns:uint leaves:uint ends:uint begins:uint")         \
    row(THREAD_EXIT, "thread_exit clean:uint")                                                     \
    row(PROCESS_EXIT, "process_exit process:uint")                                                 \
    row(NAME_OFF, "name_off")                                                                      \
    row(HOLD, "hold region:uint")                                                                  \
    row(RELEASE, "release region:uint")
/* clang-format on */

#define SHM_KIND_ID(id, text) SHM_KIND_##id,
enum shm_kind { SHM_FOR_EACH_KIND(SHM_KIND_ID) SHM_BUILTIN_KINDS };

extern const char *const shm_builtin_kinds[SHM_BUILTIN_KINDS];

/* Kinds from here to the last built-in one are the tracer's own: losing one loses no event. */
static inline bool shm_kind_is_event(unsigned kind)
{
    return kind < SHM_KIND_NOTICE || kind >= SHM_BUILTIN_KINDS;
}

struct shm_span {
    const char *start;
    size_t length;
};

struct shm_field {
    struct shm_span name;
    char type;          /* i, u, f, a, t or s (text) */
    const char *labels; /* For shm_next_label(), or NULL. */
};

struct shm_schema {
    struct shm_span name;
    unsigned field_count;
    struct shm_field fields[SHM_MAX_FIELDS];
};

/* Returns NULL, or what is wrong. The schema points into `text`. Safe in a signal handler. */
const char *shm_parse_kind(const char *text, struct shm_schema *schema);

/* Advances `*labels`. Returns false at the end of the list, or at a fault in it. */
bool shm_next_label(const char **labels, int64_t *value, struct shm_span *text);

#endif
