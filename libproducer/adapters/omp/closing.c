#include "libproducer/adapters/omp/closing.h"

#include "libproducer/adapters/common/shapes.h"

static THREAD_LOCAL cr_name held_share, held_barrier;

void closing_hold(cr_name share, uint64_t region)
{
    cr_name barrier = IMPLICIT_BARRIER_NAME;

    if (!cr_enabled(barrier))
        return record_share_end(share, true);
    /* Nobody can read the worker's counters at the release. */
    if (adapter_is_counted(share))
        cr_read_counters(share);
    held_barrier = record_barrier_begin(barrier, region);
    held_share = share;
    EMIT(HOLD, barrier, "", {.u = region});
    corering_adapter_idle = true;
}

/* Readers that have seen the release skip these. They keep the spans balanced if it was lost. */
void closing_catch_up(void)
{
    if (!held_barrier)
        return;
    record_share_end(NULL, true);
    cr_end(held_barrier);
    cr_end(held_share);
    held_barrier = NULL;
}

void closing_release(uint64_t region)
{
    cr_name idle = NAME("omp idle", CR_IDLE);

    EMIT(RELEASE, cr_enabled(idle) ? idle : IMPLICIT_BARRIER_NAME, "", {.u = region});
}
