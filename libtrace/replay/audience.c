/* Sorts the consumers of a replay by what they want to be told. */
#include "libtrace/replay/private.h"

static void enlist(const struct replay_consumer **list, const struct replay_consumer *consumer,
                   bool wanted)
{
    while (*list)
        list++;
    *list = wanted ? consumer : NULL;
}

static void join(struct audience *audience, const struct replay_consumer *consumer)
{
    for (int type = 0; type < TRACE_TYPE_COUNT; type++)
        enlist(audience->event[type], consumer,
               consumer->event && consumer->types & REPLAY_BIT(type));
    enlist(audience->event[TRACE_TYPE_COUNT], consumer,
           consumer->event && consumer->types & (REPLAY_BIT(TRACE_BEGIN) | REPLAY_BIT(TRACE_END) |
                                                 REPLAY_SPANS_WITH_FIELDS));
    for (int role = 0; role < REPLAY_ROLE_COUNT; role++) {
        for (int activity = 0; activity < TRACE_ACTIVITY_COUNT; activity++) {
            bool wanted = consumer->roles & REPLAY_BIT(role) &&
                          (!consumer->activities || consumer->activities & REPLAY_BIT(activity));

            enlist(audience->enter[role][activity], consumer, wanted && consumer->enter);
            enlist(audience->leave[role][activity], consumer, wanted && consumer->leave);
        }
    }
    enlist(audience->activity, consumer, consumer->activity != NULL);
    enlist(audience->message, consumer, consumer->message != NULL);
}

void replay_add(struct replay *replay, const struct replay_consumer *consumer)
{
    g_assert(replay->consumer_count < REPLAY_MAX_CONSUMERS);

    struct replay_consumer *copy = &replay->consumers[replay->consumer_count++];
    *copy = *consumer;
    join(&replay->of_selected, copy);
    join(copy->everywhere ? &replay->of_unselected : &replay->of_edges, copy);
    if (consumer->plain_edge) {
        copy = &replay->plain_consumers[replay->consumer_count - 1];
        *copy = (struct replay_consumer){.context = consumer->context,
                                         .types = REPLAY_BIT(TRACE_BEGIN) | REPLAY_BIT(TRACE_END),
                                         .event = consumer->plain_edge};
    }
    join(&replay->of_plain_edges, copy);
}

void replay_announce(struct replay *replay, struct thread *thread)
{
    enum trace_activity activity =
        thread->public.selected ? thread->public.activity : TRACE_UNCLASSIFIED;

    if (activity == thread->announced)
        return;
    thread->announced = activity;
    for (const struct replay_consumer *const *to = replay->of_selected.activity; *to; to++)
        (*to)->activity((*to)->context, &thread->public, activity);
}
