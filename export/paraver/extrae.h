/* The numbers that Extrae gives to states, calls and counters, on which Paraver's views rely. */
#ifndef EXPORT_PARAVER_EXTRAE_H
#define EXPORT_PARAVER_EXTRAE_H

#include <stdint.h>

enum extrae_state {
    BY_ACTIVITY = -1, /* Not a state: that of the thread's activity. */
    IDLING,
    RUNNING,
    NOT_CREATED,
    RECEIVING,
    SENDING,
    SYNCHRONISING,
    PROBING,
    SCHEDULING,
    COMPLETING,
    BLOCKED,
    POSTING_SEND,
    POSTING_RECEIVE,
    IN_IO,
    IN_COLLECTIVE,
    NOT_TRACED,
    OTHER,
    EXCHANGING,
    REMOTE_ACCESS = 20,
    EXTRAE_STATE_COUNT,
};

enum {
    EXTRAE_OTHER_MPI = 50000003,
    EXTRAE_BYTES_SENT = 50100001,
    EXTRAE_BYTES_RECEIVED,
    EXTRAE_IS_ROOT,
    EXTRAE_COMMUNICATOR,
    EXTRAE_PARALLEL_BODY = 60000018,
    EXTRAE_USER_FUNCTION,
    EXTRAE_TASK_RUN = 60000023,
    EXTRAE_TASK_CREATED,
    EXTRAE_TASK_ID = 60000028,
};

/* A number that is not in use has no label. */
extern const struct extrae_state_style {
    const char *label;
    uint8_t colour[3];
} extrae_states[EXTRAE_STATE_COUNT];

struct extrae_call {
    const char *name;
    uint32_t type;
    uint32_t value;
    enum extrae_state state;
};

/* Both return NULL for what Extrae does not number. */
const struct extrae_call *extrae_find_call(const char *name);
const char *extrae_type_label(uint32_t type);

uint32_t extrae_counter_type(const char *name);

#endif
