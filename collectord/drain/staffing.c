#include "collectord/drain/staffing.h"

#include <sys/param.h>
#include <sys/resource.h>

#define ENOUGH_WORK_NS 10000000ull
#define LONGEST_STRETCH_NS 200000000ull
#define CALM_NS 2000000000ull
/* Of address space: a stack, an arena of malloc and a window, with a margin. */
#define SPACE_PER_WORKER (512ull << 20)

/* More workers than this would wait for the sequencer. */
enum { MOST_UNASKED = 16 };
/* Loads, in percent of a core. */
enum { TOO_MUCH_FOR_ONE = 90, FOR_EACH_WORKER = 60 };

/* A single worker would only do what the main thread can. */
static unsigned workers_for(uint64_t threads)
{
    return threads > 1 ? threads : 0;
}

/* Batch systems set either limit, and both count memory that is never touched. */
static uint64_t space_allowed(void)
{
    struct rlimit all = {RLIM_INFINITY, RLIM_INFINITY}, data = all;

    getrlimit(RLIMIT_AS, &all);
    getrlimit(RLIMIT_DATA, &data);
    return MIN(all.rlim_cur, data.rlim_cur);
}

struct staffing staffing_for(unsigned threads, unsigned cores)
{
    const unsigned asked = workers_for(threads);

    if (threads)
        return (struct staffing){.workers = asked, .least = asked, .most = asked};
    return (struct staffing){
        .most = workers_for(MIN(MIN(cores, MOST_UNASKED), space_allowed() / SPACE_PER_WORKER))};
}

/* Programs that wait record only as fast as the collector goes, which hides what they need. Then it
 * counts that the collector shares its core, and that it spends up to a third of its time on
 * writing.
 */
static uint64_t work_of(struct effort effort)
{
    return effort.is_behind ? effort.wall_ns + effort.wall_ns / 2 : effort.processor_ns;
}

/* The load compares the work with the time in which the events were recorded. So it shows what a
 * burst would need, however far behind the collector is. */
void staffing_note(struct staffing *staffing, uint64_t trace_ns, struct effort effort)
{
    staffing->work_ns += work_of(effort);
    if (trace_ns <= staffing->since_ns ||
        (staffing->work_ns < ENOUGH_WORK_NS && trace_ns - staffing->since_ns < LONGEST_STRETCH_NS))
        return;
    const uint64_t load = 100 * staffing->work_ns / (trace_ns - staffing->since_ns);
    const uint64_t wanted = load < TOO_MUCH_FOR_ONE ? 0 : howmany(load, FOR_EACH_WORKER);
    const unsigned needed = MAX(MIN(wanted, staffing->most), staffing->least);

    if (needed >= staffing->workers || trace_ns - staffing->needed_at_ns > CALM_NS) {
        staffing->workers = needed;
        staffing->needed_at_ns = trace_ns;
    }
    staffing->since_ns = trace_ns;
    staffing->work_ns = 0;
}
