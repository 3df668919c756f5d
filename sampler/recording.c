#include "sampler/recording.h"

#include <errno.h>

#include "libtrace/format/kinds.h"
#include "libtrace/include/samples.h"
#include "libtrace/write/batches.h"
#include "sampler/call_table.h"
#include "sampler/orders.h"
#include "sampler/slots.h"

#define TEND_EVERY_NS 500000000ull
#define HEARTBEAT_NS 1000000000ull

struct recording {
    struct sink sink;
    struct writer *writer;
    struct stream_state stream;
    struct stream_settings settings;
    void (*say)(const char *text);
    struct slots slots;
    struct call_table *calls;
    struct bytes kind;
    GPtrArray *ended; /* Threads whose exits have been added up to `exits_added`. */
    guint exits_added;
    uint64_t period_ns, now_ns; /* The second is the sampler's watermark. */
    uint64_t flushed_ns, tended_ns;
    uint64_t samples, lost;
    bool has_news, has_met_srun;
    /* While the writer takes nothing, as at the disk's reserve. */
    uint64_t refused_since_ns, refused_samples;
};

/* ---- The writer's questions ---- */

/* A kind's id is its type, and a name's id is its state. */
static void describe(void *context, struct description *description)
{
    static const char *const names[] = {TRACE_CPU_STATE_NAMES};
    struct recording *recording = context;
    struct definition *definition = &description->definition;

    if (definition->type == DEFINES_NAME) {
        definition->text = names[definition->id];
    } else if (definition->type == DEFINES_KIND) {
        recording->kind.size = 0;
        kind_put_plain(&recording->kind, definition->id);
        if (definition->id == TRACE_CPU_USE)
            kind_put_field(&recording->kind, "resident_bytes", strlen("resident_bytes"),
                           TRACE_UINT);
        definition->kind = cursor_over(&recording->kind);
    } else {
        slots_describe(&recording->slots, description);
    }
}

static void on_chunk(void *context, struct bytes columns[COLUMN_COUNT])
{
    struct recording *recording = context;

    if (recording->stream.next.flags & CHUNK_KEY)
        call_table_write_key(recording->calls, recording->stream.next.sequence,
                             &columns[COLUMN_CALLS]);
    else if (recording->stream.next.event_count)
        call_table_write(recording->calls, &columns[COLUMN_CALLS]);
}

static void on_news(void *context, enum writer_news news, const char *text)
{
    struct recording *recording = context;

    /* The collector, which writes to the same disk and folder, puts these in the trace. */
    (void)news;
    recording->say(text);
}

/* ---- Events ---- */

static bool add(struct recording *recording, struct writer_event event)
{
    recording->has_news = true;
    if (!recording->refused_since_ns && writer_add(recording->writer, &event))
        return true;
    recording->refused_since_ns = recording->refused_since_ns ?: event.ticks;
    return false;
}

static void add_notice(void *context, uint64_t time, const char *text)
{
    struct recording *recording = context;

    recording->say(text);
    add(recording,
        (struct writer_event){time, 0, TRACE_NOTICE, 0, -1, &(union trace_arg){.text = text}});
}

static void add_loss(void *context, uint64_t time, uint64_t since, uint64_t count)
{
    struct recording *recording = context;
    const union trace_arg args[] = {{.u = count}, {.u = time - MIN(since, time)}};

    if (add(recording, (struct writer_event){time, 0, TRACE_SAMPLES_LOST, 0, -1, args}))
        recording->lost += count;
    else
        recording->refused_samples += count;
}

static void add_state(struct recording *recording, uint64_t time, struct thread_slot *thread,
                      enum sink_state state, int cpu)
{
    _Static_assert((int)SINK_RUNNING == TRACE_CPU_RUNNING &&
                       (int)SINK_PREEMPTED == TRACE_CPU_PREEMPTED &&
                       (int)SINK_BLOCKED == TRACE_CPU_BLOCKED,
                   "a state is stored as it is");
    thread->state = state;
    if (add(recording, (struct writer_event){time, thread->id, TRACE_STATE, state, cpu, NULL}))
        thread->written_state = state;
}

static void add_exits(struct recording *recording, uint64_t time)
{
    for (; recording->exits_added < recording->ended->len; recording->exits_added++) {
        const struct thread_slot *thread = recording->ended->pdata[recording->exits_added];

        if (!add(recording, (struct writer_event){time, thread->id, TRACE_THREAD_EXIT, 0, -1,
                                                  &(union trace_arg){.u = true}}))
            return;
    }
}

static void end_thread(struct recording *recording, uint64_t time, struct thread_slot *thread)
{
    slots_end_thread(&recording->slots, thread);
    g_ptr_array_add(recording->ended, thread);
    add_exits(recording, time);
}

/* ---- The sink ---- */

static void on_process(void *context, uint64_t time, const struct sink_process *process)
{
    struct recording *recording = context;

    (void)time;
    slots_add_process(&recording->slots, process);
}

/* A report on srun alone would say that the job did nothing. */
static void warn_of_srun(struct recording *recording, uint64_t time, const char *program)
{
    if (recording->has_met_srun || strcmp(program, "srun") != 0)
        return;
    recording->has_met_srun = true;
    add_notice(recording, time,
               "the tasks of srun are not its children, so they are not sampled with it. Put "
               "corering behind srun, as in `srun corering profile -- ./app`");
}

/* As for the collector, another program is another process. */
static void on_exec(void *context, uint64_t time, const struct sink_process *process)
{
    struct recording *recording = context;
    struct process_slot *before = slots_find_process(&recording->slots, process->pid);

    warn_of_srun(recording, time, process->name);
    if (before && before->awaits_exec) {
        before->awaits_exec = false;
        return;
    }
    slots_add_process(&recording->slots, process);
    while (before && !g_queue_is_empty(&before->threads)) {
        struct thread_slot *old = g_queue_peek_head(&before->threads);
        struct thread_slot *new = old->source->data =
            slots_add_thread(&recording->slots, old->source);

        end_thread(recording, time, old);
        if (!new)
            continue;
        new->has_baseline = old->has_baseline;
        new->totals = old->totals;
        add_state(recording, time, new, old->state, -1);
    }
}

static void on_thread_start(void *context, uint64_t time, struct sink_thread *source, bool is_new)
{
    struct recording *recording = context;
    struct thread_slot *thread = source->data = slots_add_thread(&recording->slots, source);

    if (!thread)
        return;
    thread->has_baseline = is_new;
    add_state(recording, time, thread, SINK_UNKNOWN, -1);
}

static void on_thread_name(void *context, uint64_t time, struct sink_thread *source,
                           const char *name)
{
    struct thread_slot *thread = source->data;

    (void)context, (void)time;
    if (thread)
        g_strlcpy(thread->name, name, sizeof thread->name);
}

static void on_thread_exit(void *context, uint64_t time, struct sink_thread *source,
                           bool is_detached)
{
    /* One that is detached has not ended: the collector or another sampler may record it further.
     */
    if (source->data && is_detached)
        add_state(context, time, source->data, SINK_UNKNOWN, -1);
    else if (source->data)
        end_thread(context, time, source->data);
}

static void on_state(void *context, uint64_t time, struct sink_thread *source,
                     enum sink_state state, int cpu)
{
    if (source->data)
        add_state(context, time, source->data, state, cpu);
}

static void on_totals(void *context, uint64_t time, struct sink_thread *source,
                      const struct sink_totals *now)
{
    struct thread_slot *thread = source->data;

    if (!thread)
        return;
    const struct sink_totals *then = &thread->totals;
#define RISE(total)                                                                                \
    {                                                                                              \
        .u = now->total - MIN(then->total, now->total)                                             \
    }
    const union trace_arg args[] = {RISE(running_ns),   RISE(waiting_ns),
                                    RISE(kernel_ns),    RISE(minor_faults),
                                    RISE(major_faults), {.u = now->resident_bytes}};
    if (thread->has_baseline &&
        !add(context, (struct writer_event){time, thread->id, TRACE_CPU_USE, 0, -1, args}))
        return;
    thread->has_baseline = true;
    thread->totals = *now;
}

static void on_sample(void *context, uint64_t time, struct sink_thread *source, int cpu,
                      uint32_t stack)
{
    struct recording *recording = context;
    const struct thread_slot *thread = source->data;
    const union trace_arg args[] = {{.u = stack}, {.u = recording->period_ns}};

    if (!thread) {
        add_loss(recording, time, time, 1);
    } else if (add(recording,
                   (struct writer_event){time, thread->id, TRACE_SAMPLE, 0, cpu, args})) {
        call_table_use(recording->calls, stack);
        recording->samples++;
    } else {
        recording->refused_samples++;
    }
}

static void on_frame(void *context, uint32_t id, const struct sink_frame *frame)
{
    call_table_add_frame(((struct recording *)context)->calls, id, frame);
}

static void on_stack(void *context, uint32_t id, uint32_t parent, uint32_t frame)
{
    call_table_add_stack(((struct recording *)context)->calls, id, parent, frame);
}

/* If the samples with the old ids cannot be written yet, they come after a key chunk and without
 * their definitions. Readers then show them as unknown, since no new ones are added to their chunk.
 */
static void on_forget(void *context)
{
    struct recording *recording = context;

    if (!writer_flush(recording->writer, 0) && !recording->refused_since_ns)
        recording->refused_since_ns = recording->now_ns;
    call_table_free(recording->calls);
    recording->calls = call_table_new();
    recording->stream.needs_key = true;
}

static void on_watermark(void *context, uint64_t time)
{
    ((struct recording *)context)->now_ns = time;
}

/* ---- Life cycle ---- */

struct recording *recording_open(const struct sampler_orders *orders, void (*say)(const char *text),
                                 int (*find_place)(void *), char error[TRACE_ERROR_SIZE])
{
    struct recording *recording = g_new0(struct recording, 1);
    const struct writer_client client = {"sampler",
                                         SAMPLER_SUFFIX,
                                         recording,
                                         describe,
                                         on_news,
                                         .on_chunk = on_chunk,
                                         .find_place = find_place};

    recording->sink =
        (struct sink){recording,      on_process, on_exec,   on_thread_start, on_thread_name,
                      on_thread_exit, on_state,   on_totals, on_sample,       on_frame,
                      on_stack,       on_forget,  add_loss,  add_notice,      on_watermark};
    recording->settings = orders->output;
    /* Each chunk is waited for, so io_uring would only add the wake-ups of its worker. */
    recording->settings.force_pwrite = true;
    recording->say = say;
    recording->calls = call_table_new();
    recording->ended = g_ptr_array_new();
    recording->period_ns = 1000000000 / orders->sampling.hertz;
    recording->now_ns = timebase_now_ns(CLOCK_MONOTONIC);
    slots_init(&recording->slots);
    g_strlcpy(recording->stream.facts.session, orders->session,
              sizeof recording->stream.facts.session);
    recording->stream.reads_wall_clock = true;
    recording->stream.boot_ns = orders->boot_ns;
    recording->writer =
        writer_open(orders->place, &recording->stream, &recording->settings, &client, NULL, error);
    if (!recording->writer) {
        recording_free(recording);
        return NULL;
    }
    writer_start(recording->writer, recording->now_ns);
    return recording;
}

const struct sink *recording_sink(struct recording *recording)
{
    return &recording->sink;
}

/* Threads that began meanwhile must not appear before their time. */
static void withdraw_state(struct recording *recording, uint64_t time, struct thread_slot *thread)
{
    if (thread->written_state != SINK_UNKNOWN &&
        add(recording, (struct writer_event){time, thread->id, TRACE_STATE, 0, -1, NULL}))
        thread->written_state = SINK_UNKNOWN;
}

static void make_up_for_refusals(struct recording *recording)
{
    const uint64_t since_ns = recording->refused_since_ns, samples = recording->refused_samples;
    g_autoptr(GPtrArray) living = slots_living_threads(&recording->slots);

    recording->refused_since_ns = recording->refused_samples = 0;
    for (guint i = 0; i < living->len; i++)
        withdraw_state(recording, since_ns, living->pdata[i]);
    for (guint i = 0; i < recording->ended->len; i++)
        withdraw_state(recording, since_ns, recording->ended->pdata[i]);
    add_loss(recording, recording->now_ns, since_ns, samples);
    add_exits(recording, recording->now_ns);
    for (guint i = 0; i < living->len; i++) {
        struct thread_slot *thread = living->pdata[i];

        add_state(recording, recording->now_ns, thread, thread->state, -1);
    }
}

static void flush(struct recording *recording)
{
    /* No heartbeat may pass the time at which facts began to be missing: the loss is told first. */
    if (!writer_flush(recording->writer, recording->refused_since_ns ?: recording->now_ns))
        return;
    recording->has_news = false;
    for (guint i = 0; i < recording->exits_added; i++) {
        struct thread_slot *thread = recording->ended->pdata[i];

        stacks_forget(&recording->stream.stacks, thread->id);
        slots_free_thread(&recording->slots, thread);
    }
    g_ptr_array_remove_range(recording->ended, 0, recording->exits_added);
    recording->exits_added = 0;
    if (recording->refused_since_ns)
        make_up_for_refusals(recording);
}

void recording_tend(struct recording *recording)
{
    const uint64_t interval_ns = recording->settings.flush_interval_ns;

    if (recording->now_ns - recording->tended_ns >= TEND_EVERY_NS) {
        recording->tended_ns = recording->now_ns;
        writer_tend(recording->writer);
    }
    if (recording->now_ns - recording->flushed_ns >=
        (recording->has_news ? interval_ns : MAX(interval_ns, HEARTBEAT_NS))) {
        recording->flushed_ns = recording->now_ns;
        flush(recording);
    }
}

int recording_save(struct recording *recording, bool rotates)
{
    bool is_saved = writer_follow_folder(recording->writer, true);

    flush(recording);
    is_saved =
        is_saved && !recording->stream.error && (!rotates || writer_rotate(recording->writer));
    return is_saved ? 0 : recording->stream.error ?: EIO;
}

uint64_t recording_share(struct recording *recording, uint64_t other_claim)
{
    return writer_share(recording->writer, other_claim);
}

void recording_expect(struct recording *recording, int pid, uint32_t job)
{
    recording->slots.expected_pid = pid;
    recording->slots.expected_job = job;
}

void recording_await_exec(struct recording *recording, int pid)
{
    struct process_slot *process = slots_find_process(&recording->slots, pid);

    if (process)
        process->awaits_exec = true;
}

void recording_notice(struct recording *recording, const char *text)
{
    add_notice(recording, recording->now_ns, text);
}

struct recording_totals recording_totals(const struct recording *recording)
{
    return (struct recording_totals){recording->samples,
                                     recording->lost + recording->refused_samples,
                                     recording->stream.bytes_written, recording->stream.directory};
}

bool recording_finish(struct recording *recording)
{
    /* The count of what was lost may take a little of the disk's reserve. */
    writer_hurry(recording->writer, true);
    if (recording->refused_since_ns)
        flush(recording);
    return writer_finish(recording->writer, recording->refused_since_ns ?: recording->now_ns) &&
           !recording->refused_since_ns;
}

void recording_free(struct recording *recording)
{
    if (recording->writer)
        writer_free(recording->writer);
    slots_clear(&recording->slots);
    call_table_free(recording->calls);
    g_ptr_array_unref(recording->ended);
    bytes_free(&recording->kind);
    g_free(recording);
}
