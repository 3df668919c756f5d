/* PAPI's presets need hardware counters, so their readings are made up here. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/mman.h>
#include <unistd.h>

#include "export/formats.h"

static const struct cr_trace_name work = {.text = "Work"}, next = {.text = "NextAssigner_start"},
                                  other = {.text = "other"};
static const struct cr_trace_kind with_cycles = {
    .field_count = 1,
    .fields = {{.name = "cycles", .type = CR_TRACE_UINT}},
};
static const struct cr_trace_kind reading = {
    .field_count = 6,
    .fields = {{.name = "set"},
               {.name = "reset"},
               {.name = "PAPI_L2_DCM"},
               {.name = "PAPI_TOT_INS"},
               {.name = "PAPI_L3_TCM"},
               {.name = "PAPI_TOT_CYC"}},
};

static void give(void *vms, struct row *row, enum cr_trace_type type,
                 const struct cr_trace_name *name, uint64_t number)
{
    union cr_trace_arg counts[] = {{0}, {0},          {.u = number + 2}, {.u = number + 1},
                                   {9}, {.u = number}};
    struct cr_trace_event event = {.type = type, .name = name, .kind = &reading, .args = counts};

    if (type == CR_TRACE_COUNTERS) {
        event.arg_count = 6;
    } else if (number) {
        event.kind = &with_cycles;
        event.args = &counts[5];
        event.arg_count = 1;
    }
    if (type == CR_TRACE_BEGIN || type == CR_TRACE_END)
        (type == CR_TRACE_BEGIN ? vms_exporter.open : vms_exporter.close)(vms, row, 0, &event);
    else
        vms_exporter.event(vms, row, &event);
}

static void lines_take_the_reading_of_their_own_event(void **state)
{
    static const struct cr_trace_process process = {.pid = 1};
    static const struct cr_trace_thread thread = {.process = &process, .worker = -1};
    atomic_bool interrupted = false;
    struct output output = {.stream = memfd_create("vms", 0), .interrupted = &interrupted};
    struct export export = {.output = &output, .spool = spool_new(&output)};
    char text[512] = "";

    (void)state;
    rows_init(&export.rows, &export.pool, vms_exporter.row_size);

    struct row *row = rows_add(&export.rows, ROW_THREAD, &process, &thread);
    void *vms = pool_own(&export.pool, g_malloc0(vms_exporter.state_size), g_free);
    *(struct export **)vms = &export;
    row->cpu = 5;
    give(vms, row, CR_TRACE_BEGIN, &work, 0);
    give(vms, row, CR_TRACE_COUNTERS, &work, 100);
    give(vms, row, CR_TRACE_COUNTERS, &other, 200);
    give(vms, row, CR_TRACE_COUNTERS, &work, 300);
    give(vms, row, CR_TRACE_END, &work, 0);
    give(vms, row, CR_TRACE_MARK, &next, 7);
    give(vms, row, CR_TRACE_COUNTERS, &next, 400);
    give(vms, row, CR_TRACE_BEGIN, &work, 0);
    give(vms, row, CR_TRACE_END, &work, 0);
    vms_exporter.finish(vms);

    assert_true(pread(output.stream, text, sizeof(text) - 1, 0) > 0);
    assert_string_equal(text, "event, Work_start, 0, 0, 100, 101, 102, 5\n"
                              "event, Work_end, 0, 0, 300, 301, 302, 5\n"
                              "event, NextAssigner_start, 0, 0, 7, 401, 402, 5\n"
                              "event, Work_start, 0, 0, 0, 0, 0, 5\n"
                              "event, Work_end, 0, 0, 0, 0, 0, 5\n");
    pool_clear(&export.pool);
    spool_free(export.spool);
    output_close(&output);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(lines_take_the_reading_of_their_own_event)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
