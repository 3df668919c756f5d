/* Sorts the consumers of a replay by what they want to be told. */
#include "libtrace/replay/private.h"

static void enlist(const struct replay_consumer **list, const struct replay_consumer *consumer,
                   bool wanted)
{
    while (*list)
        list++;
    *list = wanted ? consumer : NULL;
}

/* A report may have thousands of replays, so most lists are only as long as they need be. */
static const struct replay_consumer *nobody[1];

static void append(const struct replay_consumer ***list, const struct replay_consumer *consumer,
                   bool wanted)
{
    size_t count = 0;

    if (!wanted)
        return;
    while ((*list)[count])
        count++;
    *list = g_renew(const struct replay_consumer *, count ? *list : NULL, count + 2);
    (*list)[count] = consumer;
    (*list)[count + 1] = NULL;
}

static void reset(const struct replay_consumer ***list)
{
    if (*list != nobody)
        g_free(*list);
    *list = nobody;
}

void audiences_reset(struct replay *replay)
{
    struct audience *const all[] = {&replay->of_selected, &replay->of_unselected, &replay->of_edges,
                                    &replay->of_plain_edges};

    for (struct audience *const *audience = all; audience < all + G_N_ELEMENTS(all); audience++) {
        for (int type = 0; type <= TRACE_TYPE_COUNT; type++)
            reset(&(*audience)->event[type]);
        for (int role = 0; role < REPLAY_ROLE_COUNT; role++) {
            for (int activity = 0; activity < TRACE_ACTIVITY_COUNT; activity++) {
                reset(&(*audience)->enter[role][activity]);
                reset(&(*audience)->leave[role][activity]);
            }
        }
    }
}

static void join(struct audience *audience, const struct replay_consumer *consumer)
{
    for (int type = 0; type < TRACE_TYPE_COUNT; type++)
        append(&audience->event[type], consumer,
               consumer->event && consumer->types & REPLAY_BIT(type));
    append(&audience->event[TRACE_TYPE_COUNT], consumer,
           consumer->event && consumer->types & (REPLAY_BIT(TRACE_BEGIN) | REPLAY_BIT(TRACE_END) |
                                                 REPLAY_SPANS_WITH_FIELDS));
    for (int role = 0; role < REPLAY_ROLE_COUNT; role++) {
        for (int activity = 0; activity < TRACE_ACTIVITY_COUNT; activity++) {
            bool wanted = consumer->roles & REPLAY_BIT(role) &&
                          (!consumer->activities || consumer->activities & REPLAY_BIT(activity));

            append(&audience->enter[role][activity], consumer, wanted && consumer->enter);
            append(&audience->leave[role][activity], consumer, wanted && consumer->leave);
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
