/* Sorts the consumers of a replay by what they want to be told. */
#include "libtrace/replay/private.h"

void audiences_init(struct replay *replay)
{
    replay->of_selected.consumers = replay->consumers;
    replay->of_unselected.consumers = replay->consumers;
    replay->of_edges.consumers = replay->consumers;
    replay->of_plain_edges.consumers = replay->plain_consumers;
}

static void join(struct audience *audience, unsigned index)
{
    const struct replay_consumer *consumer = &audience->consumers[index];
    const uint64_t types = consumer->event ? consumer->types : 0;
    const consumer_set self = 1u << index;

    for (int type = 0; type < TRACE_TYPE_COUNT; type++)
        audience->event[type] |= types & REPLAY_BIT(type) ? self : 0;
    audience->with_fields |= types & REPLAY_SPANS_WITH_FIELDS ? self : 0;
    for (int role = 0; role < REPLAY_ROLE_COUNT; role++) {
        if (!(consumer->roles & REPLAY_BIT(role)))
            continue;
        for (int activity = 0; activity < TRACE_ACTIVITY_COUNT; activity++) {
            if (consumer->activities && !(consumer->activities & REPLAY_BIT(activity)))
                continue;
            audience->enter[role][activity] |= consumer->enter ? self : 0;
            audience->leave[role][activity] |= consumer->leave ? self : 0;
        }
    }
    audience->activity |= consumer->activity ? self : 0;
    audience->message |= consumer->message ? self : 0;
}

void replay_add(struct replay *replay, const struct replay_consumer *consumer)
{
    const unsigned index = replay->consumer_count++;

    g_assert(index < REPLAY_MAX_CONSUMERS);
    replay->consumers[index] = replay->plain_consumers[index] = *consumer;
    if (consumer->plain_edge)
        replay->plain_consumers[index] =
            (struct replay_consumer){.context = consumer->context,
                                     .types = REPLAY_BIT(TRACE_BEGIN) | REPLAY_BIT(TRACE_END),
                                     .event = consumer->plain_edge};
    join(&replay->of_selected, index);
    join(consumer->everywhere ? &replay->of_unselected : &replay->of_edges, index);
    join(&replay->of_plain_edges, index);
}

void replay_announce(struct replay *replay, struct thread *thread)
{
    enum trace_activity activity =
        thread->public.selected ? thread->public.activity : TRACE_UNCLASSIFIED;

    if (activity != thread->announced)
        tell_activity(replay, thread, activity);
}
