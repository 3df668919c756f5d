/* The public calls that say who is recording, and whether. */
#include <errno.h>

#include "libproducer/record.h"
#include "shm-layout/text.h"

int cr_attached(void)
{
    return process_attach() == ATTACHED;
}

void cr_set_thread_name(const char *text)
{
    int saved_errno = errno;

    if (!text)
        return;
    struct shm_thread *slot = cr_attached() ? thread_enter() : NULL;
    shm_copy_text(self.name, text, sizeof self.name - 1);
    self.has_name = true;
    if (slot) {
        thread_share_name(slot);
        thread_leave();
    }
    errno = saved_errno;
}

void cr_set_worker(int worker)
{
    int saved_errno = errno;
    struct shm_thread *slot = cr_attached() ? thread_enter() : NULL;

    self.worker = worker < 0 ? 0 : (uint32_t)worker + 1;
    if (slot) {
        atomic_store(&slot->worker, (int32_t)(self.worker - 1));
        thread_leave();
    }
    errno = saved_errno;
}

void cr_set_rank(int rank)
{
    process_set_rank(rank < 0 ? -1 : rank);
}

uint32_t cr_job(void)
{
    return cr_attached() ? process_job() : 0;
}

void cr_set_job(uint32_t job)
{
    process_set_job(job);
}

uint64_t cr_new_id(void)
{
    /* Above any address, which programs use as ids too, and exact in a double, as JSON is read. */
    const uint64_t first = 1ull << 48, range = (1ull << 53) - first;
    /* Each process counts up from a random start. Small steps cost least in the trace, and two
     * runs of ids meet far less often than two ids that are each drawn at random. */
    static _Atomic uint64_t given_untraced;
    const int saved_errno = errno;
    const bool has_slot = cr_attached() && process_enter();
    const uint64_t start = has_slot ? process()->id % range : 0;
    _Atomic uint64_t *given = has_slot ? &process()->ids_given : &given_untraced;

    errno = saved_errno;
    return first + (start + atomic_fetch_add_explicit(given, 1, memory_order_relaxed)) % range;
}

void cr_align_clock(uint64_t round, cr_time at, uint64_t uncertainty_ns)
{
    if (cr_attached())
        record(SHM_KIND_CLOCK, NO_NAME, (uint64_t[]){round, at, uncertainty_ns}, 3);
}

void cr_notice(const char *text)
{
    if (cr_attached())
        record_with_text(SHM_KIND_NOTICE, NO_NAME, (uint64_t[]){0}, 1, &text, 1);
}

static void set_paused(enum cr_reach reach, bool paused)
{
    if (reach == CR_PROCESS) {
        process_set_paused(paused);
    } else {
        self.paused = paused;
        thread_close_gate();
    }
    if (cr_attached())
        record(paused ? SHM_KIND_PAUSE : SHM_KIND_RESUME, NO_NAME,
               (uint64_t[]){reach == CR_PROCESS}, 1);
}

void cr_pause(enum cr_reach reach)
{
    set_paused(reach, true);
}

void cr_resume(enum cr_reach reach)
{
    set_paused(reach, false);
}

void cr_flush(void)
{
    int saved_errno = errno;

    if (cr_attached())
        shm_ring_doorbell(session()->header, SHM_CHIME_FLUSH);
    errno = saved_errno;
}
