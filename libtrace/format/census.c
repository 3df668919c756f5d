#include "libtrace/format/census.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "libtrace/format/format.h"

enum entry { ENTRY_PROCESS, ENTRY_STEP, ENTRY_TYPES };

static void clear_counts(struct trace_life *life)
{
    life->events = life->dropped = life->samples = 0;
    life->first_ns = INT64_MAX;
    life->last_ns = -1;
}

static bool is_counted(const struct trace_life *life)
{
    return life->process.command && life->last_ns >= 0;
}

static void put_life(struct bytes *out, const struct trace_life *life)
{
    const char *const texts[] = {life->process.command, life->process.scheduler_id,
                                 life->process.arguments};

    bytes_put_uint(out, ENTRY_PROCESS);
    bytes_put_uint(out, life->process.id);
    bytes_put_int(out, life->process.pid);
    bytes_put_int(out, life->process.parent_pid);
    bytes_put_int(out, life->process.rank);
    bytes_put_uint(out, life->process.job);
    bytes_put_uint(out, life->pid_namespace);
    bytes_put_uint(out, life->first_ns);
    bytes_put_uint(out, life->last_ns - life->first_ns);
    bytes_put_uint(out, life->events);
    bytes_put_uint(out, life->dropped);
    bytes_put_uint(out, life->samples);
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        bytes_put_string(out, texts[i], strlen(texts[i]));
}

static void get_life(struct cursor *cursor, struct trace_life *life)
{
    *life = (struct trace_life){.process.id = cursor_uint(cursor)};
    life->process.birth = life->process.id;
    life->process.pid = (int32_t)cursor_int(cursor);
    life->process.parent_pid = (int32_t)cursor_int(cursor);
    life->process.rank = (int32_t)cursor_int(cursor);
    life->process.job = (uint32_t)cursor_uint(cursor);
    life->pid_namespace = (uint32_t)cursor_uint(cursor);
    life->first_ns = (int64_t)cursor_below(cursor, FORMAT_MAX_NS);
    life->last_ns = life->first_ns + (int64_t)cursor_below(cursor, FORMAT_MAX_NS);
    life->events = cursor_uint(cursor);
    life->dropped = cursor_uint(cursor);
    life->samples = cursor_uint(cursor);
    life->process.command = cursor_string(cursor, FORMAT_MAX_STRING);
    life->process.scheduler_id = cursor_string(cursor, FORMAT_MAX_STRING);
    life->process.arguments = cursor_string(cursor, FORMAT_MAX_STRING);
}

void trace_life_free_texts(struct trace_life *life)
{
    free((void *)life->process.command);
    free((void *)life->process.scheduler_id);
    free((void *)life->process.arguments);
}

void trace_life_copy_texts(struct trace_life *life)
{
    life->process.command = must_copy(life->process.command);
    life->process.scheduler_id = must_copy(life->process.scheduler_id ?: "");
    life->process.arguments = must_copy(life->process.arguments ?: "");
}

void census_free(struct census *census)
{
    for (size_t id = 0; id < census->slot_capacity; id++)
        trace_life_free_texts(&census->slots[id]);
    free(census->slots);
    bytes_free(&census->settled);
    *census = (struct census){0};
}

void census_restart(struct census *census)
{
    for (size_t id = 0; id < census->slot_capacity; id++)
        clear_counts(&census->slots[id]);
    census->settled.size = census->arrivals = 0;
    census->has_skew = false;
}

void census_define(struct census *census, uint32_t id, const struct trace_life *life)
{
    ARRAY_REACH(census->slots, census->slot_capacity, id);
    struct trace_life *slot = &census->slots[id];

    if (!slot->process.command || slot->process.id != life->process.id) {
        if (is_counted(slot))
            put_life(&census->settled, slot);
        trace_life_free_texts(slot);
        *slot = *life;
        trace_life_copy_texts(slot);
        clear_counts(slot);
        census->arrivals++;
    }
    slot->process.rank = MAX(life->process.rank, -1);
    slot->process.job = life->process.job ?: slot->process.job;
}

/* NULL for the writer's own process. */
static struct trace_life *life_at(const struct census *census, uint64_t id)
{
    return id && id < census->slot_capacity && census->slots[id].process.command
               ? &census->slots[id]
               : NULL;
}

void census_count(struct census *census, uint32_t id, uint64_t events, int64_t first_ns,
                  int64_t last_ns)
{
    struct trace_life *life = life_at(census, id);

    if (!life)
        return;
    life->events += events;
    life->first_ns = MIN(life->first_ns, first_ns);
    life->last_ns = MAX(life->last_ns, last_ns);
}

void census_count_living(struct census *census, const struct stacks *stacks, int64_t ns)
{
    for (size_t i = 0; i < stacks->thread_capacity; i++)
        if (stacks->threads[i].frames && !stacks->threads[i].exited)
            census_count(census, stacks->threads[i].process, 0, ns, ns);
}

void census_note_change(struct census *census, const struct stack_change *change)
{
    struct trace_life *life = life_at(census, change->process);

    if (life && change->made_up && change->type == TRACE_DROPPED)
        life->dropped += change->values[0];
}

void census_note_remark(struct census *census, uint32_t id, const struct stack_event *event)
{
    struct trace_life *life = life_at(census, id);

    if (life) {
        life->events -= life->events > 0;
        life->samples += event->type == TRACE_SAMPLE;
    }
}

void census_note_skew(struct census *census, int64_t ns, int64_t skew_ns)
{
    if (census->has_skew && census->skew_ns == skew_ns)
        return;
    bytes_put_uint(&census->settled, ENTRY_STEP);
    bytes_put_uint(&census->settled, ns);
    bytes_put_int(&census->settled, skew_ns);
    census->skew_ns = skew_ns;
    census->has_skew = true;
    census->arrivals++;
}

void census_put(struct bytes *out, const struct census *census, struct census_range range)
{
    bytes_put_uint(out, range.offset);
    bytes_put_uint(out, range.sequence);
    bytes_put_uint(out, range.end);
    bytes_put(out, census->settled.data, census->settled.size);
    for (size_t id = 0; id < census->slot_capacity; id++)
        if (is_counted(&census->slots[id]))
            put_life(out, &census->slots[id]);
}

struct census_range census_get_range(struct cursor *cursor)
{
    struct census_range range = {.offset = cursor_uint(cursor)};

    range.sequence = cursor_uint(cursor);
    range.end = cursor_uint(cursor);
    return range;
}

bool census_get(struct cursor *cursor, struct census_entry *entry)
{
    if (!cursor_has_more(cursor))
        return false;
    entry->is_step = cursor_below(cursor, ENTRY_TYPES) == ENTRY_STEP;
    if (entry->is_step) {
        entry->step.ns = (int64_t)cursor_below(cursor, FORMAT_MAX_NS);
        entry->step.skew_ns = cursor_int(cursor);
        cursor->failed |= !format_is_time(entry->step.skew_ns);
    } else {
        get_life(cursor, &entry->life);
    }
    return !cursor->failed;
}
