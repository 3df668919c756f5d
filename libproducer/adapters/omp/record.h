/* The events of OpenMP, the same whichever runtime reports them. */
#ifndef ADAPTERS_OMP_RECORD_H
#define ADAPTERS_OMP_RECORD_H

#include "libproducer/adapters/common/adapter.h"

enum construct { PARALLEL, LOOP, SECTIONS, TASK, LOCKING };

/* Names such as "omp parallel solve (heat.c:42)". `call` is where the runtime returns to, and
 * `body` the function that the compiler made of the construct. Either may be NULL. */
cr_name record_site(enum construct construct, const void *body, const void *call);

#define BARRIER_NAME NAME("omp barrier", CR_WAITING)
#define IMPLICIT_BARRIER_NAME NAME("omp implicit barrier", CR_WAITING)
#define TASKWAIT_NAME NAME("omp taskwait", CR_WAITING)
#define TASKGROUP_NAME NAME("omp taskgroup wait", CR_WAITING)
#define ORDERED_NAME NAME("omp ordered wait", CR_WAITING)

uint64_t record_new_region(void);
void record_share_begin(cr_name name, uint64_t region, unsigned members);

/* A worker is idle from here until its next share. */
void record_share_end(cr_name name, bool is_worker);

/* Returns `name`, for cr_end(). */
cr_name record_barrier_begin(cr_name name, uint64_t region);

cr_track record_task_create(cr_name name);
void record_task_finish(cr_name name, cr_track task);

enum lock_type { CRITICAL, SIMPLE_LOCK, NEST_LOCK };

/* Call these before the runtime waits, once it has the lock, and as it lets go. The first returns
 * the name of the wait that it began, or NULL, for the second. `call` is as for record_site(). */
cr_name record_lock_request(enum lock_type type, const void *lock, const void *call);
void record_lock_acquired(enum lock_type type, const void *lock, cr_name wait);
void record_lock_release(enum lock_type type, const void *lock);

/* For a lock that was had without asking to wait. */
void record_lock_taken(enum lock_type type, const void *lock);

#endif
