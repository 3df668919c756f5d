#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "analysis/cells.h"
#include "analysis/histogram.h"
#include "analysis/kmeans.h"
#include "analysis/ledger.h"
#include "libtrace/include/records.h"
#include "libtrace/replay/matcher.h"

static void any_duration_is_found_within_one_percent(void **state)
{
    GRand *random = g_rand_new_with_seed(1);

    (void)state;
    for (int i = 0; i < 20000; i++) {
        uint64_t bits = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);
        int64_t value = (int64_t)(bits >> (1 + i % 63));
        struct histogram histogram = {0};

        histogram_add(&histogram, INT64_MAX);
        histogram_add(&histogram, value);
        histogram_add(&histogram, 0);
        assert_true(ABS(histogram_percentile(&histogram, 50) - value) <= value / 128);
        assert_int_equal(histogram_percentile(&histogram, 1), 0);
        histogram_clear(&histogram);
    }
    g_rand_free(random);
}

static void a_bucket_counts_past_sixteen_bits(void **state)
{
    struct histogram histogram = {0};

    (void)state;
    for (int i = 0; i < 400000; i++)
        histogram_add(&histogram, i < 200000 ? 10 : 20);
    assert_int_equal(histogram_percentile(&histogram, 50), 10);
    assert_int_equal(histogram_percentile(&histogram, 51), 20);
    histogram_clear(&histogram);
}

static void kmeans_finds_planted_groups_with_any_seed(void **state)
{
    static const guint ends[] = {60, 90, 99, 100};
    double values[100][2];
    struct kmeans_points points = {values[0], 100, 2};

    (void)state;
    for (guint i = 0, group = 0; i < 100; i++) {
        group += i == ends[group];
        values[i][0] = 1000.0 * (group & 1) + i % 7;
        values[i][1] = 1000.0 * (group & 2) + i % 5;
    }
    for (guint32 seed = 0; seed < 50; seed++) {
        struct kmeans result;

        kmeans_run(&result, &points, 4, seed);
        for (guint i = 0, group = 0; i < 100; i++) {
            group += i == ends[group];
            assert_int_equal(result.members[i], group);
        }
        kmeans_clear(&result);
    }
}

static void equal_points_make_one_cluster(void **state)
{
    struct kmeans_points points = {(double[]){3, 3, 3}, 3, 1};
    struct kmeans result;

    (void)state;
    kmeans_run(&result, &points, 5, 0);
    assert_int_equal(result.count, 1);
    assert_int_equal(result.sizes[0], 3);
    kmeans_clear(&result);
}

static void cells_keep_their_sums_as_they_grow(void **state)
{
    struct cells cells = {0};
    uint32_t seen = 0;

    (void)state;
    for (uint32_t i = 0; i < 30000; i++)
        cells_get(&cells, cells_key(i % 100, &(struct trace_name){.index = i % 10000 / 100}))
            ->count++;
    for (const struct cell *cell = NULL; (cell = cells_next(&cells, cell)); seen++)
        assert_int_equal(cell->count, 3);
    assert_int_equal(seen, 10000);
    cells_clear(&cells);
}

static void a_full_ledger_counts_what_it_leaves_out(void **state)
{
    struct ledger ledger;

    (void)state;
    ledger_init_bounded(&ledger);
    for (uint64_t i = 0; i < LEDGER_MAX_ENTRIES + 5; i++)
        ledger_add(&ledger, (struct ledger_key){.number = i}, 0, 2);
    assert_int_equal(ledger.left_out.total_ns, 10);
    assert_int_equal(ledger_add(&ledger, (struct ledger_key){.number = 1}, 0, 2)->count, 2);
    ledger_clear(&ledger);
}

static void only_the_oldest_retired_records_go(void **state)
{
    struct records records;

    (void)state;
    records_init(&records, sizeof(struct record), g_free);
    records_get(&records, 1, 0);
    for (uint64_t i = 0; i <= RECORDS_MAX_RETIRED; i++)
        records_retire(&records, records_get(&records, 0, i));
    assert_non_null(records_find(&records, 1, 0));
    assert_null(records_find(&records, 0, 0));
    assert_non_null(records_find(&records, 0, 1));
    records_clear(&records);
}

static void records_are_found_whatever_was_removed(void **state)
{
    enum { IDS = 300 };
    g_autoptr(GRand) chance = g_rand_new_with_seed(1);
    struct record *model[IDS] = {0};
    struct records records;
    uint32_t count = 0;

    (void)state;
    records_init(&records, sizeof(struct record), g_free);
    for (int round = 0; round < 5000; round++) {
        const int chosen = g_rand_int_range(chance, 0, IDS);

        count += model[chosen] ? -1 : 1;
        if (model[chosen])
            records_remove(&records, g_steal_pointer(&model[chosen]));
        else
            model[chosen] = records_get(&records, chosen % 7, chosen);
        for (int id = 0; id < IDS; id++)
            assert_ptr_equal(records_find(&records, id % 7, id), model[id]);
        assert_int_equal(records.count, count);
    }
    records_clear(&records);
}

/* An end of a message between ranks 0 and 1. Returns the bytes of the send it matched, or 0. */
static uint64_t take_tagged(struct matcher *matcher, enum trace_type type, int64_t time_ns,
                            uint64_t bytes, int tag)
{
    static const struct trace_stream stream;
    static const struct trace_process processes[] = {{.stream = &stream},
                                                     {.stream = &stream, .rank = 1}};
    static const struct trace_thread recorded[] = {{.process = processes},
                                                   {.process = processes + 1}};
    static struct replay_span outside;
    static struct replay_thread threads[] = {
        {.stack = &outside, .thread = recorded, .selected = true},
        {.stack = &outside, .thread = recorded + 1, .selected = true}};
    int rank = type == TRACE_RECEIVE;
    union trace_arg args[5] = {{.i = !rank}, {.u = bytes}, {.i = tag}};
    struct trace_event event = {
        .time_ns = time_ns, .thread = &recorded[rank], .args = args, .type = type};
    const struct replay_message *message = matcher_take(matcher, &threads[rank], &event, 0);

    return message ? message->bytes : 0;
}

static uint64_t take(struct matcher *matcher, enum trace_type type, int64_t time_ns, uint64_t bytes)
{
    return take_tagged(matcher, type, time_ns, bytes, 0);
}

static void each_tag_keeps_its_order_as_the_matcher_grows(void **state)
{
    enum { TAGS = 3000 };
    static uint64_t sent[TAGS], received[TAGS];
    g_autoptr(GRand) chance = g_rand_new_with_seed(1);
    struct matcher matcher;

    (void)state;
    matcher_init(&matcher);
    for (int i = 0; i < 100000; i++) {
        int tag = g_rand_int_range(chance, 0, TAGS);
        uint64_t label = (uint64_t)tag << 32;

        if (received[tag] < sent[tag] && g_rand_boolean(chance))
            assert_int_equal(take_tagged(&matcher, TRACE_RECEIVE, i, 0, tag * tag),
                             label + ++received[tag]);
        else
            take_tagged(&matcher, TRACE_SEND, i, label + ++sent[tag], tag * tag);
    }
    matcher_clear(&matcher);
}

static void unmatched_sends_are_bounded(void **state)
{
    struct matcher matcher;

    (void)state;
    matcher_init(&matcher);
    for (uint64_t i = 1; i <= REPLAY_MAX_UNMATCHED + 2; i++)
        take(&matcher, TRACE_SEND, 1, i);
    assert_int_equal(take(&matcher, TRACE_RECEIVE, 2, 0), 3);
    assert_int_equal(matcher.unmatched_sends, REPLAY_MAX_UNMATCHED + 1);
    matcher_clear(&matcher);
}

static void an_early_receive_is_an_orphan_only_where_sends_are_missing(void **state)
{
    (void)state;
    for (int incomplete = 0; incomplete < 2; incomplete++) {
        struct matcher matcher;

        matcher_init(&matcher);
        matcher.incomplete = incomplete;
        take(&matcher, TRACE_RECEIVE, 10, 0);
        assert_int_equal(take(&matcher, TRACE_SEND, 20, 7), incomplete ? 0 : 7);
        assert_int_equal(take(&matcher, TRACE_RECEIVE, 30, 0), incomplete ? 7 : 0);
        matcher_clear(&matcher);
    }
}

static void a_backlog_carries_the_order_over_a_seek(void **state)
{
    struct matcher before, after;

    (void)state;
    matcher_init(&before);
    matcher_init(&after);
    take(&before, TRACE_SEND, 1, 1);

    GArray *backlog = matcher_backlog(&before, 2);
    assert_int_equal(backlog->len, 1);
    matcher_seed(&after, &g_array_index(backlog, struct replay_backlog, 0), 2);
    take(&after, TRACE_SEND, 3, 2);
    assert_int_equal(take(&after, TRACE_RECEIVE, 4, 0), 0);
    assert_int_equal(take(&after, TRACE_RECEIVE, 5, 0), 2);
    g_array_unref(backlog);
    matcher_clear(&before);
    matcher_clear(&after);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_duration_is_found_within_one_percent),
        cmocka_unit_test(kmeans_finds_planted_groups_with_any_seed),
        cmocka_unit_test(a_bucket_counts_past_sixteen_bits),
        cmocka_unit_test(equal_points_make_one_cluster),
        cmocka_unit_test(cells_keep_their_sums_as_they_grow),
        cmocka_unit_test(a_full_ledger_counts_what_it_leaves_out),
        cmocka_unit_test(only_the_oldest_retired_records_go),
        cmocka_unit_test(records_are_found_whatever_was_removed),
        cmocka_unit_test(each_tag_keeps_its_order_as_the_matcher_grows),
        cmocka_unit_test(unmatched_sends_are_bounded),
        cmocka_unit_test(an_early_receive_is_an_orphan_only_where_sends_are_missing),
        cmocka_unit_test(a_backlog_carries_the_order_over_a_seek),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
