/* Series of steps whose changes are known, with noise from a seed. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "analysis/changes.h"

enum { SEEDS = 20, MS = 1000 * 1000 };

struct plan {
    int steps;
    int slower_from, slower_until; /* Half as long again; to the end if the second is 0. */
    int drift_from;                /* Up to twice as long. */
    int long_every, long_factor;
    int warm_up;      /* So many steps take three times as long. */
    int slow_half_of; /* The second half of each run of so many steps takes twice as long. */
    int calls;        /* In a step, of which all but one take no time. */
    double longer;    /* Every step, by this share. */
    double hiccups;   /* This share of the steps is held up. */
};

struct outcome {
    GArray *changes;
    int64_t planted_ns;
    struct period near; /* From two steps before that to two steps after. */
    unsigned cycle;
};

static double step_ms(const struct plan *plan, int step, GRand *random)
{
    double ms = 12 * (plan->longer + g_rand_double_range(random, 0.95, 1.05));

    if (plan->slower_from && step >= plan->slower_from &&
        (!plan->slower_until || step < plan->slower_until))
        ms *= 1.5;
    if (plan->drift_from && step > plan->drift_from)
        ms *= 1 + (double)(step - plan->drift_from) / (plan->steps - plan->drift_from);
    if (plan->long_every && step % plan->long_every == 7)
        ms += 12 * (plan->long_factor - 1);
    if (plan->slow_half_of && 2 * (step % plan->slow_half_of) >= plan->slow_half_of)
        ms *= 2;
    if (g_rand_double(random) < plan->hiccups)
        ms += g_rand_double_range(random, 0, 40);
    return step < plan->warm_up ? 3 * ms : ms;
}

static struct outcome play(struct plan plan, guint32 seed)
{
    GRand *random = g_rand_new_with_seed(seed);
    struct series series = {.longest_cycle = plan.calls ? SERIES_MAX_CYCLE : 1};
    struct outcome outcome = {0};
    int64_t now_ns = 0;

    for (int step = 0; step < plan.steps; step++) {
        if (step == plan.slower_from + plan.drift_from)
            outcome.planted_ns = now_ns;
        if (step == plan.slower_from - 2)
            outcome.near.from_ns = now_ns;
        if (step == plan.slower_from + 2)
            outcome.near.to_ns = now_ns + MS;
        for (int call = 0; call < MAX(plan.calls, 1); call++)
            series_add(&series, now_ns += 1000);
        now_ns += (int64_t)(step_ms(&plan, step, random) * MS);
        assert_true(series.ticks->len <= SERIES_MAX_TICKS);
    }

    struct series snapshot = series_snapshot(&series);
    outcome.changes = changes_find(&snapshot);
    outcome.cycle = series_cycle(&snapshot);
    series_clear(&snapshot);
    series_clear(&series);
    g_rand_free(random);
    return outcome;
}

static const struct change *only(const GArray *changes, enum change_shape shape)
{
    const struct change *found = NULL;

    for (guint i = 0; i < changes->len; i++) {
        if (g_array_index(changes, struct change, i).shape != shape)
            continue;
        assert_null(found);
        found = &g_array_index(changes, struct change, i);
    }
    return found;
}

static void a_sudden_change_is_placed_within_two_steps(void **state)
{
    static const struct plan plans[] = {
        {40, .slower_from = 20},
        {300, .slower_from = 200, .warm_up = 20, .hiccups = 0.03},
        {5000, .slower_from = 1234, .long_every = 20, .long_factor = 5},
        {100000, .slower_from = 31415, .hiccups = 0.01},
        {100000, .slower_from = 99900},
        {20000, .slower_from = 7000, .slower_until = 9000},
        {3000, .slower_from = 1111, .calls = 4},
    };

    (void)state;
    for (size_t i = 0; i < G_N_ELEMENTS(plans); i++) {
        for (guint32 seed = 0; seed < SEEDS; seed++) {
            struct outcome outcome = play(plans[i], seed);
            const struct change *change = only(outcome.changes, CHANGE_SUDDEN);

            if (!change || change->at_ns < outcome.near.from_ns ||
                change->at_ns > outcome.near.to_ns) {
                fail_msg("plan %zu, seed %u: %.0f ms off", i, seed,
                         change ? (double)(change->at_ns - outcome.planted_ns) / MS : -1);
                return;
            }
            assert_in_range(change->before_ns, 11 * MS, 15 * MS);
            assert_in_range(change->after_ns, 17 * MS, 21 * MS);
            assert_int_equal(change->goes_on, !plans[i].slower_until);
            assert_int_equal(outcome.cycle, MAX(plans[i].calls, 1));
            assert_null(only(outcome.changes, CHANGE_DRIFT));
            g_array_unref(outcome.changes);
        }
    }
}

static void healthy_steps_have_no_change(void **state)
{
    static const struct plan plans[] = {
        {.steps = 20},
        {200, .warm_up = 50},
        {500, .hiccups = 0.2},
        {50000, .hiccups = 0.05},
        {1000, .slow_half_of = 2},
        {1000, .slow_half_of = 200},
        {30000, .long_every = 20, .long_factor = 2},
    };

    (void)state;
    for (size_t i = 0; i < G_N_ELEMENTS(plans); i++) {
        for (guint32 seed = 0; seed < SEEDS; seed++) {
            g_autoptr(GArray) changes = play(plans[i], seed).changes;

            if (changes->len > 0)
                fail_msg("plan %zu, seed %u: a change at %.0f ms", i, seed,
                         (double)g_array_index(changes, struct change, 0).at_ns / MS);
        }
    }
}

static void a_drift_is_no_sudden_change(void **state)
{
    static const struct plan plans[] = {{120, .drift_from = 1}, {40000, .drift_from = 20000}};

    (void)state;
    for (guint32 seed = 0; seed < SEEDS; seed++) {
        struct plan plan = plans[seed % G_N_ELEMENTS(plans)];
        struct outcome outcome = play(plan, seed);
        const struct change *change = only(outcome.changes, CHANGE_DRIFT);

        assert_non_null(change);
        assert_int_equal(outcome.changes->len, 1);
        assert_true(llabs(change->at_ns - outcome.planted_ns) < 2LL * MS * plan.steps);
        assert_in_range(change->after_ns, 21 * MS, 24 * MS);
        g_array_unref(outcome.changes);
    }
}

static void stalls_have_their_period(void **state)
{
    (void)state;
    for (guint32 seed = 0; seed < SEEDS; seed++) {
        struct plan plan = {seed % 2 ? 300 : 30000, .long_every = 50, .long_factor = 15,
                            .hiccups = 0.05};
        g_autoptr(GArray) changes = play(plan, seed).changes;
        const struct change *change = only(changes, CHANGE_STALLS);

        assert_non_null(change);
        assert_int_equal(changes->len, 1);
        assert_int_equal(change->every_steps, 50);
        assert_in_range(change->after_ns, 175 * MS, 185 * MS);
    }
}

/* Here the usual step takes about half of the mean, so chance decides which steps are long. */
static void stalls_that_double_the_mean_make_no_cycle(void **state)
{
    (void)state;
    for (guint32 seed = 0; seed < 10 * SEEDS; seed++) {
        struct plan plan = {132, .long_every = 11, .long_factor = 12, .calls = 1,
                            .longer = 0.002 * (seed % 20)};
        struct outcome outcome = play(plan, seed);

        assert_int_equal(outcome.cycle, 1);
        g_array_unref(outcome.changes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sudden_change_is_placed_within_two_steps),
        cmocka_unit_test(healthy_steps_have_no_change),
        cmocka_unit_test(a_drift_is_no_sudden_change),
        cmocka_unit_test(stalls_have_their_period),
        cmocka_unit_test(stalls_that_double_the_mean_make_no_cycle),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
