/* The values that reach collectord. Messages and spellings are tested through --check. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "collectord/config/config.h"
#include "collectord/config/tau.h"

static struct config config;
static char error[TRACE_ERROR_SIZE];

static void load(const char *text)
{
    char path[32];
    int fd = memfd_create("config", 0);

    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
    snprintf(path, sizeof path, "/dev/fd/%d", fd);
    config_free(&config);
    if (!config_load(&config, path, NULL, error))
        fail_msg("%s", error);
    close(fd);
}

static void defaults_are_the_documented_ones(void **state)
{
    (void)state;
    assert_true(config_load(&config, NULL, NULL, error));
    assert_string_equal(config.session, "default");
    assert_int_equal(config.rings.size, 0);
    assert_false(config.rings.drop_when_full);
    assert_int_equal(config.rings.wait_timeout_ns, 2000000000);
    assert_string_equal(config.output.directory, "trace");
    assert_int_equal(config.output.flush_interval_ns, 200000000);
    assert_int_equal(config.output.rotate_size, 1 << 30);
    assert_int_equal(config.output.keep_size, 0);
}

static void every_key_reaches_its_field(void **state)
{
    (void)state;
    load("session: job-7\n"
         "rings: {size: 1M, per_core: [{cores: '0,2-3', size: 32MiB}], on_full: drop,\n"
         "        wait_timeout: 3s, clock: monotonic}\n"
         "output: {directory: /data/a b, flush_interval: 5ms, rotate_size: 2M, keep_size: 5G,\n"
         "         keep_free: 2.5 %, writer: pwrite, compression_threads: 3}\n"
         "events: {include: [a, 'b*'], exclude: [c], start_paused: yes, ranks: 20-30, cores: 1}\n"
         "counters: {sets: [[A, B], ['perf::C:u=1']], spans: [d], rotate_interval: 1s}\n");
    assert_string_equal(config.session, "job-7");
    assert_int_equal(config.rings.size, 1 << 20);
    assert_int_equal(config.rings.per_core_count, 1);
    assert_int_equal(config.rings.per_core[0].size, 32 << 20);
    assert_int_equal(config.rings.per_core[0].cores.items[1].last, 3);
    assert_true(config.rings.drop_when_full && config.rings.force_monotonic_clock);
    assert_int_equal(config.rings.wait_timeout_ns, 3000000000);
    assert_string_equal(config.output.directory, "/data/a b");
    assert_int_equal(config.output.flush_interval_ns, 5000000);
    assert_int_equal(config.output.rotate_size, 2 << 20);
    assert_int_equal(config.output.keep_size, 5ull << 30);
    assert_int_equal(config.output.keep_free.unit, SPACE_MILLIONTHS);
    assert_int_equal(config.output.keep_free.amount, 25000);
    assert_int_equal(config_threads(&config), 4);
    assert_true(config.output.force_pwrite && config.events.start_paused);
    assert_int_equal(config.events.include.count, 2);
    assert_string_equal(config.events.include.items[1], "b*");
    assert_string_equal(config.events.exclude.items[0], "c");
    assert_int_equal(config.events.ranks.items[0].first, 20);
    assert_int_equal(config.events.cores.items[0].first, 1);
    assert_int_equal(config.counters.set_count, 2);
    assert_string_equal(config.counters.sets[0][1], "B");
    assert_string_equal(config.counters.sets[1][0], "perf::C:u=1");
    assert_string_equal(config.counters.sets[1][1], "");
    assert_string_equal(config.counters.spans.items[0], "d");
    assert_int_equal(config.counters.rotate_interval_ns, 1000000000);
}

static void rotate_size_follows_a_small_keep_size(void **state)
{
    (void)state;
    load("output: {keep_size: 100MiB}");
    assert_int_equal(config.output.rotate_size, 25 << 20);
    load("output: {keep_size: 20GiB}");
    assert_int_equal(config.output.rotate_size, 1 << 30);
}

static void tau_patterns_become_globs(void **state)
{
    char text[] = "BEGIN_INCLUDE_LIST\n"
                  "  \"#solver_#\"\n"
                  "# a comment\n"
                  "io/read?\n"
                  "END_INCLUDE_LIST\n"
                  "BEGIN_EXCLUDE_LIST\n"
                  "operator[](char**)#  \n";
    struct config_file file = {"select.tau", error, text, sizeof text - 1, NULL};

    (void)state;
    load("");
    assert_true(config_tau_parse(&file, &config));
    assert_int_equal(config.events.include.count, 2);
    assert_string_equal(config.events.include.items[0], "*solver_*");
    assert_string_equal(config.events.include.items[1], "io/read?");
    assert_int_equal(config.events.exclude.count, 2);
    assert_string_equal(config.events.exclude.items[0], "operator\\[](char\\*\\*)*");
    assert_string_equal(config.events.exclude.items[1], "*/operator\\[](char\\*\\*)*");
}

static void any_glob_survives_printing(void **state)
{
    static const char *const pieces[] = {"\"",     "\\",     "\n",   "\t", "\x1b",   "'",
                                         " ",      "#",      ": ",   "*",  "\u00e9", "\u2028",
                                         "\ufeff", "\u201c", "null", "~"};

    (void)state;
    srandom(1);
    for (int round = 0; round < 500; round++) {
        char glob[32] = "", *printed;
        size_t size;
        FILE *out = open_memstream(&printed, &size);

        for (long i = random() % 5; i >= 0; i--)
            strcat(glob, pieces[random() % (sizeof pieces / sizeof *pieces)]);
        config_free(&config);
        assert_true(config_add_glob(&config, &config.events.exclude, glob, error));
        strcpy(config.output.directory + 1, glob);
        config_print(&config, out);
        fclose(out);
        load(printed);
        free(printed);
        assert_string_equal(config.events.exclude.items[0], glob);
        assert_string_equal(config.output.directory + 1, glob);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_are_the_documented_ones),
        cmocka_unit_test(every_key_reaches_its_field),
        cmocka_unit_test(rotate_size_follows_a_small_keep_size),
        cmocka_unit_test(tau_patterns_become_globs),
        cmocka_unit_test(any_glob_survives_printing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
