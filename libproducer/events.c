/* The public calls that record an event of a built-in kind. */
#include <errno.h>
#include <sys/resource.h>

#include "libproducer/counters.h"
#include "libproducer/record.h"
#include "shm-layout/clock.h"
#include "shm-layout/rules.h"
#include "shm-layout/table.h"

static bool is_plainly_on(cr_name name)
{
    return __builtin_expect(name && SHM_ONCE(name->state) == SHM_NAME_ON, 1);
}

static __attribute__((noinline)) void record_counted(enum shm_kind kind, cr_name name)
{
    if (kind == SHM_KIND_END)
        counters_read_at_span(name, false);
    else
        counters_prepare_span();
    record(kind, name, NULL, 0);
    if (kind == SHM_KIND_BEGIN)
        counters_read_at_span(name, true);
}

void cr_begin(cr_name name)
{
    if (is_plainly_on(name))
        record(SHM_KIND_BEGIN, name, NULL, 0);
    else if (cr_enabled(name))
        record_counted(SHM_KIND_BEGIN, name);
}

void cr_end(cr_name name)
{
    if (is_plainly_on(name))
        record(SHM_KIND_END, name, NULL, 0);
    else if (cr_enabled(name))
        record_counted(SHM_KIND_END, name);
}

void cr_mark(cr_name name)
{
    record_bare(SHM_KIND_MARK, name);
}

void cr_counter(cr_name name, int64_t value)
{
    RECORD(SHM_KIND_COUNTER, name, value);
}

void cr_gauge(cr_name name, double value)
{
    RECORD(SHM_KIND_GAUGE, name, word_of_double(value));
}

void cr_counter_on_(cr_name name, int64_t value)
{
    record(SHM_KIND_COUNTER, name, (uint64_t[]){value}, 1);
}

void cr_gauge_on_(cr_name name, double value)
{
    record(SHM_KIND_GAUGE, name, (uint64_t[]){word_of_double(value)}, 1);
}

static void record_note(enum shm_kind kind, const uint64_t *words, unsigned count, const char *text)
{
    cr_name name = CR_NAME("note");

    if (cr_enabled(name))
        record_with_text(kind, name, words, count, &text, 1);
}

void cr_note(const char *text)
{
    record_note(SHM_KIND_NOTE, (uint64_t[]){0}, 1, text);
}

void cr_note_over(const char *text, cr_time start, cr_time end)
{
    record_note(SHM_KIND_NOTE_OVER, (uint64_t[]){0, start, end, 0}, 4, text);
}

cr_time cr_now(void)
{
    enum attachment_state state = process_attach();

    /* Asked again, since a change that was under way may not have seen the flag. */
    if (!atomic_load_explicit(&attachment_has_told_time, memory_order_relaxed)) {
        atomic_store(&attachment_has_told_time, true);
        state = process_attach();
    }
    if (state != ATTACHED)
        return unattached.time_offset_ns + shm_read_ns(CLOCK_MONOTONIC);

    const struct attachment *attachment = self.attachment;
    const struct shm_segment *segment = &attachment->session;
    const uint64_t ticks = shm_clock_is_checked(segment) ? thread_ticks(0) : shm_ticks(segment);
    return attachment->time_offset_ns + shm_ticks_to_ns(segment, ticks);
}

void cr_interval(cr_name name, cr_track track, cr_time start, cr_time end)
{
    RECORD(SHM_KIND_INTERVAL, name, track, start, end);
}

void cr_counter_at(cr_name name, int64_t value, cr_time at)
{
    RECORD(SHM_KIND_COUNTER_AT, name, value, at);
}

void cr_gauge_at(cr_name name, double value, cr_time at)
{
    RECORD(SHM_KIND_GAUGE_AT, name, word_of_double(value), at);
}

void cr_correct_time(cr_name name, cr_time at)
{
    RECORD(SHM_KIND_CORRECTION, name, at);
}

/* For an event whose cause lies on another thread. */
static void order_after_cause(cr_name name)
{
    if (cr_enabled(name))
        shm_order_clock();
}

void cr_track_step(cr_name name, cr_track track, enum cr_step step)
{
    _Static_assert(SHM_KIND_TRACK_CREATE + CR_DESTROY == SHM_KIND_TRACK_DESTROY, "a kind per step");

    if ((unsigned)step > CR_DESTROY || track == 0)
        return;
    if (step != CR_CREATE && step != CR_SUSPEND && step != CR_FINISH)
        order_after_cause(name);
    RECORD(SHM_KIND_TRACK_CREATE + step, name, track);
}

void cr_depend(cr_name name, cr_track before, cr_track after)
{
    RECORD(SHM_KIND_DEPEND, name, before, after);
}

void cr_steal(cr_name name, cr_track track, int victim, uint64_t bytes)
{
    order_after_cause(name);
    RECORD(SHM_KIND_STEAL, name, track, victim, bytes);
}

void cr_push(cr_name name, cr_track track, int target, uint64_t bytes)
{
    RECORD(SHM_KIND_PUSH, name, track, target, bytes);
}

static bool session_is_paused(void)
{
    return process_attach() == ATTACHED && shm_is_paused(session());
}

static void record_state(void)
{
    cr_name name = name_with_number(self.states[0]);

    if (!self.states[0] && process_attach() != ATTACHED)
        return;
    if (cr_enabled(name) && (self.states[0] || !session_is_paused()))
        record(SHM_KIND_STATE, name, NULL, 0);
    else if (session_is_paused())
        record_hide_state();
}

void cr_state(cr_name name)
{
    if (!name_is_real(name))
        return;
    memmove(self.states + 1, self.states, sizeof self.states - sizeof *self.states);
    self.states[0] = name_number(name);
    record_state();
}

void cr_restore_state(void)
{
    if (self.states[0] == SHM_NO_NAME)
        return;
    memmove(self.states, self.states + 1, sizeof self.states - sizeof *self.states);
    self.states[STATE_HISTORY - 1] = SHM_NO_NAME;
    record_state();
}

void cr_data_read(cr_name name, const void *address, uint64_t bytes, int producer_cpu,
                  cr_time produced)
{
    order_after_cause(name);
    RECORD(SHM_KIND_DATA_READ, name, (uintptr_t)address, bytes, producer_cpu, produced);
}

void cr_data_write(cr_name name, const void *address, uint64_t bytes)
{
    RECORD(SHM_KIND_DATA_WRITE, name, (uintptr_t)address, bytes);
}

void cr_placement(cr_name name, const void *address, uint64_t bytes, int node)
{
    RECORD(SHM_KIND_PLACEMENT, name, (uintptr_t)address, bytes, node);
}

void cr_flow_out(cr_name name, uint64_t id)
{
    RECORD(SHM_KIND_FLOW_OUT, name, id);
}

void cr_flow_in(cr_name name, uint64_t id)
{
    order_after_cause(name);
    RECORD(SHM_KIND_FLOW_IN, name, id);
}

static void record_message(enum shm_kind kind, cr_name name, const struct cr_message *message,
                           int64_t peer)
{
    RECORD(kind, name, peer, message->bytes, message->tag, message->channel, message->id);
}

void cr_send(cr_name name, const struct cr_message *message)
{
    if (message)
        record_message(SHM_KIND_SEND, name, message, message->peer);
}

void cr_receive(cr_name name, const struct cr_message *message)
{
    order_after_cause(name);
    if (message)
        record_message(SHM_KIND_RECEIVE, name, message, message->peer);
}

void cr_multicast(cr_name name, const struct cr_message *message, const int *peers, size_t count)
{
    for (size_t i = 0; message && peers && i < count; i++)
        record_message(SHM_KIND_MULTICAST, name, message, peers[i]);
}

void cr_phase(cr_name name)
{
    record_bare(SHM_KIND_PHASE, name);
}

void cr_measure_start(void)
{
    record_bare(SHM_KIND_MEASURE_START, CR_NAME("measurement"));
}

void cr_measure_stop(void)
{
    record_bare(SHM_KIND_MEASURE_STOP, CR_NAME("measurement"));
}

void cr_memory(uint64_t bytes)
{
    CR_COUNTER("memory_in_use", (int64_t)bytes);
}

void cr_read_system_counters(void)
{
    struct rusage usage;
    int saved_errno = errno;

    if (cr_attached() && getrusage(RUSAGE_THREAD, &usage) == 0) {
        CR_COUNTER("system_time_us", usage.ru_stime.tv_sec * 1000000 + usage.ru_stime.tv_usec);
        CR_COUNTER("major_page_faults", usage.ru_majflt);
        CR_COUNTER("minor_page_faults", usage.ru_minflt);
        CR_COUNTER("involuntary_context_switches", usage.ru_nivcsw);
        CR_COUNTER("max_resident_bytes", usage.ru_maxrss * 1024);
    }
    errno = saved_errno;
}
