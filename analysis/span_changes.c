#include "analysis/span_changes.h"

#include "analysis/analysis.h"
#include "analysis/code_pairs.h"
#include "analysis/noise.h"

/* Calls may be unequal by design. Chance does not stretch short, typical and long ones alike. */
#define CLEAR_SHIFT 0.25
#define ALIKE_SHIFTS 1.5
enum { FEWEST_TO_SHIFT = 4 };

/* One run's spans that are compared under one name. */
struct calls {
    trace_sum count, total_ns, self_ns;
    double variance, preempted_ns; /* Of the self time. */
    const json_t *span;            /* The last of them. */
    unsigned spans;
};

struct change {
    const char *name, *activity;
    struct calls runs[SIDES];
};

static void add_span(struct calls *calls, const json_t *span)
{
    double self_share = fmin(number_at(span, "self_ns") / fmax(number_at(span, "total_ns"), 1), 1);
    double deviation_ns = (double)sum_at(span, "deviation_ns");

    calls->count += sum_at(span, "count");
    calls->total_ns += sum_at(span, "total_ns");
    calls->self_ns += sum_at(span, "self_ns");
    calls->variance += self_share * number_at(span, "count") * deviation_ns * deviation_ns;
    calls->preempted_ns += self_share * (double)sum_at(span, "preempted_ns");
    calls->span = span;
    calls->spans++;
}

static bool have_all_shifted(const struct calls *low, const struct calls *high)
{
    static const char *const keys[] = {"min_ns", "p50_ns", "p90_ns", "self_ns"};
    double least = INFINITY, most = 0;

    if (low->spans != 1 || high->spans != 1 || MIN(low->count, high->count) < FEWEST_TO_SHIFT)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        double shift = number_at(high->span, keys[i]) / fmax(number_at(low->span, keys[i]), 1) - 1;

        least = fmin(least, shift);
        most = fmax(most, shift);
    }
    return least > CLEAR_SHIFT && most < ALIKE_SHIFTS * least;
}

static bool is_a_wait(const char *activity)
{
    static const char *const waits[] = {"idle", "waiting", "communicating", NULL};

    return activity && g_strv_contains(waits, activity);
}

bool span_is_a_wait(const json_t *row)
{
    return is_a_wait(string_at(row, "activity"));
}

static double noise_of(const struct change *change, const double wait_noise_ns[SIDES])
{
    enum side longer = change->runs[AFTER].self_ns > change->runs[BEFORE].self_ns ? AFTER : BEFORE;
    const struct calls *high = &change->runs[longer], *low = &change->runs[!longer];
    double noise_ns = noise_floor((double)low->self_ns, (double)MAX(low->count, high->count));

    /* Code that only one run has is no chance, however unequal its calls are. */
    if (low->count > 0 && !have_all_shifted(low, high))
        noise_ns = fmax(noise_ns, NOISE_SIGMAS * sqrt(low->variance + high->variance));
    /* A runtime's calls, such as MPI_Init, wait for others too. */
    if (is_a_wait(change->activity) || g_strcmp0(change->activity, "runtime") == 0)
        return noise_ns + wait_noise_ns[longer];
    return noise_ns + fmax(high->preempted_ns - low->preempted_ns, 0);
}

static void add_row(json_t *list, const struct change *change, const double wait_noise_ns[SIDES])
{
    const struct calls *before = &change->runs[BEFORE], *after = &change->runs[AFTER];
    json_t *row = report_row(list);

    put_string(row, "name", change->name);
    put_int(row, "before_count", before->count);
    put_int(row, "after_count", after->count);
    put_int(row, "before_total_ns", before->total_ns);
    put_int(row, "after_total_ns", after->total_ns);
    put_int(row, "before_self_ns", before->self_ns);
    put_int(row, "after_self_ns", after->self_ns);
    if (change->activity)
        put_string(row, "activity", change->activity);
    put_change(row, noise_of(change, wait_noise_ns));
}

json_t *span_changes(const json_t *before, const json_t *after, const double wait_noise_ns[2])
{
    const json_t *spans[] = {json_object_get(before, "spans"), json_object_get(after, "spans")};
    struct code_pairs pairs = code_pairs_find(spans[BEFORE], spans[AFTER]);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) changes = g_ptr_array_new_with_free_func(g_free);
    json_t *list = json_array();

    for (enum side side = BEFORE; side < SIDES; side++) {
        for (size_t i = 0; i < json_array_size(spans[side]); i++) {
            const json_t *span = json_array_get(spans[side], i);
            const char *name = code_pairs_name(&pairs, side, string_at(span, "name"));
            struct change *change = g_hash_table_lookup(by_name, name);

            if (!change) {
                change = g_new0(struct change, 1);
                change->name = name;
                g_ptr_array_add(changes, change);
                g_hash_table_insert(by_name, (void *)name, change);
            }
            change->activity = string_at(span, "activity") ?: change->activity;
            add_span(&change->runs[side], span);
        }
    }
    for (guint i = 0; i < changes->len; i++)
        add_row(list, changes->pdata[i], wait_noise_ns);
    code_pairs_clear(&pairs);
    report_sort(list, "change_ns");
    return list;
}
