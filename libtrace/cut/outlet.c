#include "libtrace/cut/outlet.h"

#include <string.h>

/* A tick is a nanosecond. This keeps the word of every time field from 0, which means unknown. */
#define TICKS_AT_ZERO (1ull << 60)
#define FILE_SIZE (1ull << 30)

/* ---- What the writer asks ---- */

static const struct catalog_kind *kind_at(const struct outlet *outlet, uint32_t id)
{
    const uint32_t type = OUTLET_PLAIN_KIND(id);
    const struct catalog_kind *const *plain = (void *)outlet->load->shared->catalog.plain_kinds;

    if (type < TRACE_TYPE_COUNT)
        return plain[type];
    return catalog_look_up(&outlet->load->map, DEFINES_KIND, id) ?: plain[TRACE_BEGIN];
}

static void describe_process(const struct catalog_process *process, struct description *description)
{
    struct definition *definition = &description->definition;

    definition->text = process->described->command;
    definition->process.identity = process->public.id;
    definition->process.pid = process->public.pid;
    definition->process.parent_pid = process->public.parent_pid;
    definition->process.rank = process->described->rank;
    description->job = process->described->job;
    description->pid_namespace = process->namespace;
    description->scheduler_id = process->public.scheduler_id;
    description->arguments = process->public.arguments;
}

static void describe(void *context, struct description *description)
{
    const struct outlet *outlet = context;
    struct definition *definition = &description->definition;
    const uint32_t id = definition->id;

    if (definition->type == DEFINES_NAME) {
        /* Namesakes in different objects have been told apart, so they need no origins. */
        const struct trace_name *name = catalog_look_up(&outlet->load->map, DEFINES_NAME, id);

        definition->text = name ? name->text : "";
        definition->activity = name ? name->activity : 0;
    } else if (definition->type == DEFINES_KIND) {
        definition->kind = cursor_over(&kind_at(outlet, id)->stored);
    } else if (definition->type == DEFINES_PROCESS) {
        describe_process(outlet->processes[id], description);
    } else {
        const struct catalog_thread *thread = outlet->threads[id];

        definition->text = thread->described->name;
        definition->thread.identity = thread->public.id;
        definition->thread.process = outlet->stacks.threads[id].process;
        definition->thread.tid = thread->public.tid;
        definition->thread.worker = thread->described->worker;
    }
}

static void on_chunk(void *context, struct bytes columns[COLUMN_COUNT])
{
    struct outlet *outlet = context;
    const bool is_key = outlet->state.next.flags & CHUNK_KEY;

    if (is_key)
        excerpt_put(&columns[COLUMN_EXCERPT], outlet->excerpt);
    if (outlet->source->public.is_sampler)
        call_ids_put(&outlet->calls, &columns[COLUMN_CALLS], is_key, outlet->state.next.sequence);
}

static void on_news(void *context, enum writer_news news, const char *text)
{
    (void)news;
    trace_fail(((struct outlet *)context)->error, "%s", text);
}

/* The writer would try again, but a cut fails. */
static void check(struct outlet *outlet, bool is_written)
{
    const int error = outlet->state.error;

    if (!is_written && !outlet->has_failed && error)
        trace_fail(outlet->error, "cannot write the cut: %s",
                   error == WRITER_AT_RESERVE ? "the disk has no room" : strerror(error));
    outlet->has_failed |= !is_written;
}

/* ---- Opening ---- */

static void copy_facts(struct stream_facts *facts, const struct stream_facts *source)
{
    *facts = *source;
    facts->ring_capacity = source->ring_count + 1;
    facts->rings = must_allocate(facts->ring_capacity * sizeof *facts->rings);
    for (size_t i = 0; i < source->ring_count; i++)
        facts->rings[i] = source->rings[i];
}

struct outlet *outlet_open(int place, const struct stream *source, const struct load *load,
                           const struct trace_excerpt *excerpt, struct space_rule keep_free,
                           char error[TRACE_ERROR_SIZE])
{
    struct outlet *outlet = g_new0(struct outlet, 1);
    const struct writer_client client = {.program = "corering cut",
                                         .suffix = "",
                                         .context = outlet,
                                         .describe = describe,
                                         .on_news = on_news,
                                         .on_chunk = on_chunk};
    struct stream_state *state = &outlet->state;

    outlet->source = source;
    outlet->load = load;
    outlet->excerpt = excerpt;
    outlet->error = error;
    outlet->settings.rotate_size = FILE_SIZE;
    outlet->settings.keep_free = keep_free;
    outlet->settings.force_pwrite = true;
    call_ids_init(&outlet->calls);
    outlet->writer = writer_open(place, state, &outlet->settings, &client, NULL, error);
    outlet->has_failed = !outlet->writer;
    if (outlet->has_failed)
        return outlet;
    copy_facts(&state->facts, &source->load.facts);
    ARRAY_REACH(state->status.rings, state->status.ring_capacity, state->facts.ring_count);
    state->has_given_time = true;
    state->next.origin_ns = source->clock.origin_ns;
    state->status.monotonic_offset_ns = source->clock.monotonic_offset_ns;
    state->status.first_clock = source->clock.first;
    state->status.last_clock = source->clock.last;
    return outlet;
}

void outlet_free(struct outlet *outlet)
{
    if (outlet->writer)
        writer_free(outlet->writer);
    stacks_clear(&outlet->stacks);
    call_ids_free(&outlet->calls);
    g_free(outlet);
}

static void start(struct outlet *outlet, int64_t ns)
{
    outlet->has_started = true;
    outlet->state.next.start_ns = ns;
    outlet->state.next.start_ticks = TICKS_AT_ZERO + ns;
    check(outlet, !outlet->has_failed && writer_start(outlet->writer, 0));
}

static void write_up_to(struct outlet *outlet, int64_t ns)
{
    struct stacks *written = &outlet->state.stacks;

    check(outlet, !outlet->has_failed && writer_flush(outlet->writer, TICKS_AT_ZERO + ns));
    for (uint32_t id = 0; outlet->has_exits && id < written->thread_capacity; id++)
        if (written->threads[id].exited)
            stacks_forget(written, id);
    outlet->has_unwritten = outlet->has_exits = false;
}

static void write_key(struct outlet *outlet)
{
    outlet->state.needs_key = true;
    write_up_to(outlet, 0);
}

/* ---- Threads ---- */

bool outlet_has_thread(const struct outlet *outlet, uint32_t thread)
{
    return outlet->threads[thread] &&
           outlet->threads[thread] == catalog_look_up(&outlet->load->map, DEFINES_THREAD, thread);
}

bool outlet_has_process(const struct outlet *outlet, uint32_t process)
{
    return process < FORMAT_MAX_IDS && outlet->processes[process] &&
           outlet->processes[process] ==
               catalog_look_up(&outlet->load->map, DEFINES_PROCESS, process);
}

void outlet_admit(struct outlet *outlet, uint32_t thread)
{
    const struct thread_stack *stack = &outlet->load->stacks.threads[thread];

    if (outlet_has_thread(outlet, thread))
        return;
    outlet->has_programs |= thread != 0;
    stacks_forget(&outlet->state.stacks, thread);
    outlet->threads[thread] = catalog_look_up(&outlet->load->map, DEFINES_THREAD, thread);
    outlet->processes[stack->process] = outlet->threads[thread]->process;
    stacks_introduce(&outlet->stacks, thread, stack->process, stack->identity);
}

static void forget_all(struct outlet *outlet)
{
    stacks_clear(&outlet->stacks);
    stacks_clear(&outlet->state.stacks);
    memset(outlet->threads, 0, sizeof outlet->threads);
    memset(outlet->processes, 0, sizeof outlet->processes);
}

struct parking {
    const struct outlet *outlet;
    struct stacks *stacks;
};

static void copy_parked(void *context, struct parked_track *parked)
{
    const struct parking *parking = context;

    if (outlet_has_process(parking->outlet, parked->process))
        stacks_park(parking->stacks, parked->process, parked->track, parked->frames, parked->count);
}

static void copy_what_is_open(const struct outlet *outlet, struct stacks *stacks)
{
    const struct stacks *source = &outlet->load->stacks;

    for (uint32_t id = 0; id < source->thread_capacity; id++)
        if (outlet_has_thread(outlet, id))
            stacks_copy_thread(stacks, source, id);
    /* A suspended track may be the work of any thread of its process. */
    if (!outlet->excerpt->lacks_threads)
        stacks_each_parked(source, copy_parked, &(struct parking){outlet, stacks});
    stacks->is_paused = source->is_paused;
}

void outlet_begin(struct outlet *outlet, int64_t ns,
                  bool (*is_kept)(void *context, uint32_t thread), void *context)
{
    const struct stacks *source = &outlet->load->stacks;

    if (outlet->has_started)
        write_up_to(outlet, ns);
    forget_all(outlet);
    for (uint32_t id = 0; id < source->thread_capacity; id++)
        if (source->threads[id].has_begun && !source->threads[id].exited && is_kept(context, id))
            outlet_admit(outlet, id);
    copy_what_is_open(outlet, &outlet->stacks);
    copy_what_is_open(outlet, &outlet->state.stacks);
    if (outlet->has_started)
        write_key(outlet);
    else
        start(outlet, ns);
}

/* ---- Events ---- */

static uint64_t renumber_call(struct outlet *outlet, uint64_t id, int64_t ns)
{
    struct load_shared *shared = outlet->load->shared;

    if (call_ids_are_scarce(&outlet->calls)) {
        write_up_to(outlet, ns);
        call_ids_forget(&outlet->calls);
        write_key(outlet);
    }
    return call_ids_use(&outlet->calls,
                        calls_look_up(&shared->calls, &shared->catalog, &outlet->load->calls, id));
}

void outlet_add(struct outlet *outlet, const struct stack_event *event, int16_t cpu)
{
    const struct catalog_kind *kind = kind_at(outlet, event->kind);
    const struct load *load = outlet->load;
    union trace_arg args[TRACE_MAX_FIELDS];

    if (!outlet->has_started)
        start(outlet, event->ns);
    if (outlet->has_failed)
        return;
    for (unsigned i = 0; i < kind->public.field_count; i++) {
        args[i].u = event->args[i];
        if (kind->time_fields >> i & 1 && args[i].u)
            args[i].u = TICKS_AT_ZERO +
                        status_time_field_ns(&load->status, &load->shared->chunk.header, args[i].u);
    }
    if (event->type == TRACE_SAMPLE && outlet->source->public.is_sampler)
        args[0].u = renumber_call(outlet, event->args[0], event->ns);
    check(outlet, writer_add(outlet->writer,
                             &(struct writer_event){TICKS_AT_ZERO + event->ns, event->thread,
                                                    event->kind, event->name, cpu, args}));
    if (stacks_follow(event->type)) {
        struct stack_event followed = *event;

        followed.args = &args[0].u;
        stacks_apply(&outlet->stacks, &followed);
    }
    outlet->has_unwritten = true;
    outlet->has_exits |= event->type == TRACE_THREAD_EXIT;
}

void outlet_make_up(struct outlet *outlet, enum trace_type type, uint32_t thread, uint16_t name,
                    const uint64_t *args, int64_t ns)
{
    const uint16_t kind = OUTLET_PLAIN_KIND(type);

    outlet_add(outlet,
               &(struct stack_event){type, thread, kind, name,
                                     kind_at(outlet, kind)->public.field_count, args, ns},
               -1);
}

void outlet_flush(struct outlet *outlet, int64_t ns)
{
    if (outlet->has_unwritten)
        write_up_to(outlet, ns);
}

void outlet_set_skew(struct outlet *outlet, int64_t ns, int64_t skew_ns)
{
    if (outlet->has_started && skew_ns != outlet->state.status.wall_skew_ns)
        write_up_to(outlet, ns);
    outlet->state.status.wall_skew_ns = skew_ns;
}

void outlet_change_segment(struct outlet *outlet)
{
    forget_all(outlet);
    outlet->state.next.segment_id++;
    write_key(outlet);
}

bool outlet_finish(struct outlet *outlet, int64_t ns, uint64_t stranded)
{
    write_up_to(outlet, ns);
    outlet->state.status.stranded = stranded;
    check(outlet, !outlet->has_failed && writer_finish(outlet->writer, TICKS_AT_ZERO + ns));
    return !outlet->has_failed;
}
