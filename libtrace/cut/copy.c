#include "libtrace/cut/copy.h"

#include <inttypes.h>

#include "libtrace/cut/sieve.h"

struct copy {
    const struct plan *plan;
    const struct stream *source;
    struct walk walk;
    struct load load; /* It shares the reader's catalog, and so the threads of the plan. */
    struct outlet *outlet;
    struct sieve *sieve;
    int64_t first_ns;    /* In the trace's time. */
    int64_t key_ns;      /* This and the next two are the stream's own. */
    int64_t last_ns;     /* Just past a window's end, so that readers see the stream go on. */
    int64_t reached_ns;  /* The end of the chunk before. */
    uint64_t segment_id; /* And its segment. */
    bool lacks_snapshot; /* The source's stacks are not to be trusted. */
    bool has_begun, has_ended;
};

static int64_t aligned(const struct copy *copy, int64_t ns)
{
    return align_to_trace(&copy->source->clock.alignment, ns);
}

static void find_ends(struct copy *copy)
{
    const struct stream *source = copy->source;
    const struct alignment *alignment = &source->clock.alignment;
    const struct plan *plan = copy->plan;

    copy->first_ns = MAX(plan->first_ns, aligned(copy, source->first_ns));
    copy->key_ns = align_to_stream(alignment, plan->first_ns) - 1;
    copy->key_ns = CLAMP(copy->key_ns, source->first_ns, source->end_ns);
    copy->last_ns = source->end_ns;
    if (plan->last_ns >= aligned(copy, source->end_ns))
        return;
    const int64_t beyond_ns = plan->last_ns + (plan->last_ns == plan->excerpt.to_ns);
    for (copy->last_ns = MAX(align_to_stream(alignment, beyond_ns), copy->key_ns);
         aligned(copy, copy->last_ns) < beyond_ns;)
        copy->last_ns++;
}

static void begin(struct copy *copy)
{
    if (!copy->has_begun)
        sieve_begin(copy->sieve, copy->first_ns, copy->key_ns);
    copy->has_begun = true;
}

static void end(struct copy *copy)
{
    begin(copy);
    if (!copy->has_ended)
        sieve_move_to(copy->sieve, copy->plan->last_ns);
    copy->has_ended = true;
}

static void take_event(struct copy *copy, uint32_t position)
{
    struct load *load = &copy->load;
    const struct stack_event event = load_event_at(load, position);
    struct sieved sieved = {
        event, aligned(copy, event.ns),
        load->decoded.batch.stretches[load->decoded.events[position].stretch].cpu};

    if (sieved.trace_ns < copy->first_ns && !copy->has_begun) {
        load->stacks.threads[event.thread].has_begun = true;
        if (stacks_follow(event.type))
            stacks_apply(&load->stacks, &event);
        sieved.event.ns = MIN(event.ns, copy->key_ns);
        sieve_take_displaced(copy->sieve, &sieved);
    } else if (sieved.trace_ns > copy->plan->last_ns) {
        end(copy);
        sieve_take_displaced(copy->sieve, &sieved);
    } else {
        begin(copy);
        sieve_take(copy->sieve, &sieved);
    }
}

static bool is_inside(const struct copy *copy)
{
    return copy->has_begun && !copy->has_ended;
}

/* What lies between two chunks: damage, a new segment, or a step of the wall clock. */
static void cross_to(struct copy *copy, const struct chunk_header *header)
{
    struct stacks *stacks = &copy->load.stacks;

    if (copy->walk.after_damage || copy->walk.overtaken) {
        if (is_inside(copy))
            sieve_note_damage(copy->sieve, copy->reached_ns);
        stacks_close_all(stacks, 0);
        copy->lacks_snapshot = true;
        copy->walk.after_damage = copy->walk.overtaken = false;
    }
    if (header->segment_id != copy->segment_id) {
        stacks_clear(stacks);
        if (is_inside(copy))
            outlet_change_segment(copy->outlet);
    }
    copy->segment_id = header->segment_id;
    if (!copy->has_ended)
        outlet_set_skew(copy->outlet, copy->has_begun ? header->start_ns : 0,
                        copy->load.status.wall_skew_ns);
}

static bool take_chunk(struct copy *copy, const struct chunk_header *header)
{
    struct load *load = &copy->load;
    const int64_t end_ns = chunk_end_ns(header);

    if (!load_status(load))
        return false;
    cross_to(copy, header);
    if (copy->has_ended &&
        aligned(copy, header->start_ns - load->status.reach.behind_ns) > copy->plan->last_ns)
        return true;

    const bool takes_snapshot = copy->lacks_snapshot && header->flags & CHUNK_KEY;
    if (takes_snapshot)
        stacks_clear(&load->stacks);
    if (!load_definitions(load) || (takes_snapshot && !load_snapshot(load)) || !load_events(load))
        return false;
    copy->lacks_snapshot &= !takes_snapshot;
    for (uint32_t i = 0; i < load->decoded.event_count; i++)
        take_event(copy, i);
    if (aligned(copy, end_ns) > copy->plan->last_ns) {
        end(copy);
    } else if (aligned(copy, end_ns) >= copy->first_ns) {
        begin(copy);
        /* An edge at the very end may be that of the next chunk's first event. */
        sieve_move_to(copy->sieve, aligned(copy, end_ns) - 1);
    }
    copy->reached_ns = end_ns;
    outlet_flush(copy->outlet, is_inside(copy) ? end_ns : 0);
    return true;
}

static bool wants_more(const struct copy *copy)
{
    const struct stream *source = copy->source;
    const struct walk_place place = copy->walk.place, end = source->surveyed_end;

    if (place.file > end.file || (place.file == end.file && place.offset >= end.offset))
        return false;
    /* Only a window has events that were recorded outside it. */
    return !copy->has_ended ||
           (copy->plan->last_ns == copy->plan->excerpt.to_ns &&
            aligned(copy, copy->reached_ns - source->reach.behind_ns) <= copy->plan->last_ns);
}

static void ignore_problem(void *context, enum trace_problem problem, const char *message)
{
    (void)context, (void)problem, (void)message;
}

static bool walk_through(struct copy *copy, const struct cut_options *options,
                         struct cut_result *result, char error[TRACE_ERROR_SIZE])
{
    const struct stream *source = copy->source;
    struct chunk *chunk = &copy->load.shared->chunk;
    const bool has_window = copy->plan->first_ns == copy->plan->excerpt.from_ns;

    walk_seek(&copy->walk, copy->key_ns - (has_window ? source->reach.ahead_ns : 0));
    while (wants_more(copy) && walk_next(&copy->walk, chunk) && !copy->outlet->has_failed) {
        /* Relaxed: the flag carries no data. */
        if (options->cancel && atomic_load_explicit(options->cancel, memory_order_relaxed))
            return trace_fail(error, "cancelled");
        if (options->most_bytes &&
            result->bytes + copy->outlet->state.bytes_written > options->most_bytes)
            return true;
        if (copy->walk.overtaken && !copy->has_ended)
            walk_report(&copy->walk, TRACE_MISSED, "files before it were deleted (keep_size)");
        if (!take_chunk(copy, &chunk->header))
            walk_report(&copy->walk, TRACE_DAMAGE,
                        "chunk %" PRIu64 " has a good checksum but makes no sense",
                        chunk->header.sequence);
    }
    if (!copy->has_ended && wants_more(copy) && !copy->outlet->has_failed)
        walk_report(&copy->walk, TRACE_DAMAGE, "the rest could not be read");
    if (copy->walk.after_damage && is_inside(copy))
        sieve_note_damage(copy->sieve, copy->reached_ns);
    return true;
}

bool copy_stream(const struct plan *plan, const struct stream *source, int place,
                 const struct cut_options *options, struct cut_result *result,
                 char error[TRACE_ERROR_SIZE])
{
    struct copy copy = {
        .plan = plan,
        .source = source,
        .walk = {.base = source->walk.base,
                 .folder = source->folder,
                 .shown_folder = source->shown_folder,
                 .inventory = source->walk.inventory,
                 .on_problem = options->on_problem ?: ignore_problem,
                 .context = options->context},
        .load = {.shared = source->load.shared, .map.stream = source->load.map.stream},
        .lacks_snapshot = true};

    find_ends(&copy);
    copy.outlet = outlet_open(place, source, &copy.load, &plan->excerpt, options->keep_free, error);
    copy.sieve = sieve_new(plan, &copy.load, copy.outlet);

    bool is_done = walk_through(&copy, options, result, error);
    if (is_done) {
        /* What a stream leaves open at its end is not there in a window after that. */
        if (!copy.has_begun)
            stacks_clear(&copy.load.stacks);
        const bool reaches_end = copy.has_begun && copy.last_ns == source->end_ns;
        end(&copy);
        is_done =
            outlet_finish(copy.outlet, copy.last_ns, reaches_end ? copy.load.status.stranded : 0);
    }
    const struct stream_state *state = &copy.outlet->state;
    result->bytes += state->bytes_written;
    result->samples += state->status.totals.samples;
    result->events += source->public.is_sampler ? 0 : state->status.totals.events;
    result->has_threads |= copy.outlet->has_programs;
    sieve_free(copy.sieve);
    outlet_free(copy.outlet);
    load_free(&copy.load);
    return is_done;
}
