/* What the two formats of the Perfetto UI share: slices, instants and arrows on numbered rows. */
#ifndef EXPORT_COMMON_TIMELINE_H
#define EXPORT_COMMON_TIMELINE_H

#include "export/exporter.h"
#include "libtrace/include/records.h"

enum { TIMELINE_DEPTH = 254 /* Perfetto misreads deeper nesting. */ };

enum slice_edge { SLICE_BEGIN = 1, SLICE_END, SLICE_INSTANT };

struct slice {
    enum slice_edge edge;
    const struct row *row;
    int64_t time_ns;
    const struct cr_trace_name *name;
    const struct cr_trace_event *event; /* With its arguments. NULL for some begins and ends. */
    uint16_t flags;
    bool ends_arrow;
    uint64_t arrow; /* Or 0. */
};

/* The first member of a format's own state. */
struct timeline {
    struct export *export;
    void (*describe)(struct timeline *timeline, const struct row *row, bool with_group);
    void (*write)(struct timeline *timeline, const struct slice *slice);

    GHashTable *taken_ids;
    GArray *pids; /* By group. */
    uint32_t spare_id;
    struct records created;  /* Tasks that have not run yet. */
    struct records launched; /* The latest launches whose arrow has ended. */
    uint64_t task_arrows;
    bool is_too_deep;
    /* An end of a message waits to learn whether it completes one. */
    struct slice held;
    struct cr_trace_event held_event;
    union cr_trace_arg held_args[CR_TRACE_MAX_FIELDS];
};

/* Set describe() and write() first. */
void timeline_init(struct timeline *timeline);

/* Describes every row again, with its final name. */
void timeline_finish(struct timeline *timeline);

/* The recorded ones, unless they have been used before: across hosts, or after an exec. */
uint32_t timeline_pid(const struct timeline *timeline, const struct row *row);
uint32_t timeline_tid(const struct row *row);

/* "span", "task", "state", "phase", or the kind of the event. Not for ends. */
const char *timeline_category(const struct slice *slice);

static inline uint64_t timeline_key(uint32_t name, enum cr_trace_type type)
{
    _Static_assert(CR_TRACE_SAMPLES_LOST < 64, "a key has six bits for the type");
    return (uint64_t)name << 6 | type;
}

/* A key for the slice's category and label together, or 0 if they are its own alone. */
uint64_t timeline_label_key(const struct slice *slice);

/* Valid UTF-8, to g_free(). */
char *timeline_label(const struct slice *slice);

void timeline_add_row(void *self, struct row *row);
void timeline_open(void *self, struct row *row, int64_t time_ns,
                   const struct cr_trace_event *event);
void timeline_close(void *self, struct row *row, int64_t time_ns,
                    const struct cr_trace_event *event);
void timeline_event(void *self, struct row *row, const struct cr_trace_event *event);
void timeline_message(void *self, struct row *from, struct row *to,
                      const struct cr_trace_message *message);

/* The members of a struct exporter that the two formats have in common. */
#define TIMELINE_EXPORTER                                                                          \
    .row_size = sizeof(uint32_t), .shows_collector = true, .shows_intervals = true,                \
    .shows_course = true, .add_row = timeline_add_row, .event = timeline_event,                    \
    .message = timeline_message

#endif
