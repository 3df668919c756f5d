#include "libread/shown.h"

#define MEMBER(sort, member)                                                                       \
    _Static_assert(                                                                                \
        offsetof(struct cr_trace_##sort, member) == offsetof(struct trace_##sort, member) &&       \
            sizeof((struct cr_trace_##sort){0}.member) == sizeof((struct trace_##sort){0}.member), \
        "<corering/visitor.h> fixes this member: add new ones after it")
#define EQUAL(public, own)                                                                         \
    _Static_assert((int64_t)(public) == (int64_t)(own), "<corering/visitor.h> fixes this value")
#define VALUE(name) EQUAL(CR_TRACE_##name, TRACE_##name)
#define ROLE(name) EQUAL(CR_ROLE_##name, REPLAY_##name)
#define TYPE(name) [TRACE_##name] = CR_TRACE_##name

/* clang-format off */
/* NOLINTBEGIN(bugprone-sizeof-expression) */
MEMBER(name, text); MEMBER(name, length); MEMBER(name, index); MEMBER(name, activity);
MEMBER(stream, index); MEMBER(stream, host);
MEMBER(process, index); MEMBER(process, id); MEMBER(process, stream); MEMBER(process, pid);
MEMBER(process, parent_pid); MEMBER(process, rank); MEMBER(process, job);
MEMBER(process, shown_job); MEMBER(process, command);
MEMBER(thread, index); MEMBER(thread, id); MEMBER(thread, process); MEMBER(thread, tid);
MEMBER(thread, worker); MEMBER(thread, name);
MEMBER(label, value); MEMBER(label, text);
MEMBER(field, name); MEMBER(field, type); MEMBER(field, label_count); MEMBER(field, labels);
MEMBER(kind, name); MEMBER(kind, index); MEMBER(kind, field_count); MEMBER(kind, fields);
MEMBER(function, name); MEMBER(function, object); MEMBER(function, index);
MEMBER(call, caller); MEMBER(call, function); MEMBER(call, file); MEMBER(call, line);
MEMBER(call, kind); MEMBER(call, depth); MEMBER(call, index);
/* NOLINTEND(bugprone-sizeof-expression) */
EQUAL(sizeof(struct cr_trace_label), sizeof(struct trace_label));
EQUAL(sizeof(union cr_trace_arg), sizeof(union trace_arg));

VALUE(MAX_FIELDS); VALUE(MAX_CALL_DEPTH); VALUE(NO_TIME);
VALUE(UNCLASSIFIED); VALUE(WORKING); VALUE(IDLE); VALUE(WAITING); VALUE(RUNTIME);
VALUE(COMMUNICATING); VALUE(IO);
VALUE(TRUNCATED); VALUE(CLIPPED); VALUE(PARKED); VALUE(WINDOW);
VALUE(INT); VALUE(UINT); VALUE(FLOAT); VALUE(ADDRESS); VALUE(TIME); VALUE(TEXT);
VALUE(FRAME_FUNCTION); VALUE(FRAME_INLINED); VALUE(FRAME_CUT); VALUE(FRAME_KERNEL);
VALUE(FRAME_UNKNOWN);
ROLE(PLAIN); ROLE(TASK); ROLE(PEER); ROLE(LOCK); ROLE(JOIN); ROLE(REGION); ROLE(BARRIER);
ROLE(COLLECTIVE);

const uint8_t shown_types[TRACE_TYPE_COUNT] = {
    TYPE(BEGIN), TYPE(END), TYPE(MARK), TYPE(COUNTER), TYPE(GAUGE), TYPE(NOTE), TYPE(INTERVAL),
    TYPE(CORRECTION), TYPE(STATE), TYPE(PHASE), TYPE(MEASURE_START), TYPE(MEASURE_STOP),
    TYPE(TRACK_CREATE), TYPE(TRACK_READY), TYPE(TRACK_RUN), TYPE(TRACK_SUSPEND),
    TYPE(TRACK_RESUME), TYPE(TRACK_FINISH), TYPE(TRACK_DESTROY), TYPE(DEPEND), TYPE(STEAL),
    TYPE(PUSH), TYPE(DATA_READ), TYPE(DATA_WRITE), TYPE(PLACEMENT), TYPE(FLOW_OUT), TYPE(FLOW_IN),
    TYPE(SEND), TYPE(MULTICAST), TYPE(RECEIVE), TYPE(COUNTERS), TYPE(NOTICE), TYPE(DROPPED),
    TYPE(WAIT), TYPE(PAUSE), TYPE(RESUME), TYPE(THREAD_EXIT), TYPE(CLOCK), TYPE(SAMPLE),
    TYPE(CPU_STATE), TYPE(CPU_USE), TYPE(SAMPLES_LOST),
};
/* clang-format on */
