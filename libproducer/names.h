/*
 * This process's names, which outlast every segment. Everything here is safe in a signal handler.
 *
 * A program keeps a cr_name for ever, and reads its state without a call. So a name stays at its
 * address, in a *view*, and the pages under it change:
 *
 *   the segment's table of names   in the view of the attachment in which the name was made
 *   mirrors of that table          in every later attachment (shm-layout/mirrors.h)
 *   the alarm                      while there is none (shm-layout/alarm.h)
 *
 * The process has its own copy of each text, under a *number*, to enter it in the next segment.
 */
#ifndef LIBPRODUCER_NAMES_H
#define LIBPRODUCER_NAMES_H

#include <corering.h>

#include "shm-layout/table.h"

#pragma GCC visibility push(hidden)

/* The number of a text, or of an entry of shm-layout/code.h. SHM_OVERFLOW_NAME if it has no room.
 */
uint16_t names_keep(const void *bytes, size_t length);
const char *names_bytes(uint16_t number, size_t *length);

/* Makes the name if it is new. Call process_attach() first. */
cr_name names_get(uint16_t number);

/* Whether it came from names_get(), and is on or off. */
bool name_is_real(cr_name name);

/* Between a real name and its number. The number 0 stands for the empty name of a bare record. */
uint16_t name_number(cr_name name);
cr_name name_with_number(uint16_t number);

void name_keep_activity(cr_name name, uint8_t activity);

bool names_alarm_has_rung(void);

/* For a change of attachment. The descriptors are the segment's and the alarm's, which may be -1.
 */
void names_begin_change(void);
struct shm_entry *names_map_view(const struct shm_segment *segment, int fd);
bool names_mirror(const struct shm_segment *segment, int fd);
void names_await(int alarm);
void names_end_change(struct shm_entry *view_left);

/* The second makes a call site ask again. */
extern const struct cr_name_ name_never_on, name_undecided;
extern const struct shm_entry no_name_entry;

#pragma GCC visibility pop

#define NO_NAME ((cr_name)(const void *)&no_name_entry)

static inline const struct shm_entry *entry_of(cr_name name)
{
    return (const struct shm_entry *)(const void *)name;
}

#endif
