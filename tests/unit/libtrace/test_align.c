#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#include "libtrace/read/align.h"

#define SECOND 1000000000ll
#define ORIGIN (1800000000 * SECOND)
#define HOSTS 4

struct host {
    int64_t offset_ns;
    double drift;
};

static int64_t reading(const struct host *host, int64_t true_ns)
{
    return true_ns + host->offset_ns + (int64_t)(host->drift * (double)true_ns);
}

/* As the MPI adapter reports it: wrong by up to half of the stated round trip. */
static struct clock_point measure(GRand *chance, const struct host *host, uint64_t round,
                                  int64_t true_ns, bool is_reference)
{
    int32_t half = is_reference ? 0 : g_rand_int_range(chance, 500, 200000);

    return (struct clock_point){
        round, reading(host, true_ns) + (half ? g_rand_int_range(chance, -half, half) : 0),
        2 * (uint64_t)half};
}

static void check_one_job(GRand *chance, int64_t length_ns, bool finished)
{
    struct host hosts[HOSTS];
    struct stream_clock clocks[HOSTS], *list[HOSTS];
    int64_t start_ns = 0;

    for (int i = 0; i < HOSTS; i++) {
        hosts[i] = (struct host){g_rand_int_range(chance, 0, 9) * SECOND,
                                 g_rand_double_range(chance, -190e-6, 190e-6)};
        clocks[i] = (struct stream_clock){.origin_ns = ORIGIN + g_rand_int(chance),
                                          .end_ns = reading(&hosts[i], length_ns),
                                          .first = measure(chance, &hosts[i], 1, 0, i == 2)};
        clocks[i].last =
            finished ? measure(chance, &hosts[i], 2, length_ns, i == 2) : clocks[i].first;
        list[i] = &clocks[i];
    }
    align_streams(list, HOSTS, &start_ns);

    for (int pair = 0; pair < HOSTS * HOSTS; pair++) {
        int a = pair / HOSTS, b = pair % HOSTS;
        const struct alignment *left = &clocks[a].alignment, *right = &clocks[b].alignment;

        assert_true(left->measured && ABS(left->drift) < 1e-3);
        for (int64_t at = 0; at <= length_ns; at += length_ns / 4) {
            int64_t apart = align_to_trace(left, reading(&hosts[a], at)) -
                            align_to_trace(right, reading(&hosts[b], at));

            assert_in_range(ABS(apart), 0, MAX(left->uncertainty_ns, right->uncertainty_ns));
        }
        if (finished && length_ns > SECOND)
            assert_in_range(left->uncertainty_ns, 0, 400000);
    }
}

static void any_two_hosts_agree_within_their_uncertainty(void **state)
{
    static const int64_t lengths[] = {SECOND / 1000, SECOND, 7 * 86400 * SECOND};
    g_autoptr(GRand) chance = g_rand_new_with_seed(1);

    (void)state;
    for (int job = 0; job < 6000; job++)
        check_one_job(chance, lengths[job % G_N_ELEMENTS(lengths)], job % 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_two_hosts_agree_within_their_uncertainty),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
