#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "analysis/history.h"

static void a_sample_in_libc_counts_for_its_caller(void **state)
{
    static const char *const objects[] = {"/lib/libc.so.6", "/lib64/libc-2.28.so",
                                          "/lib64/libm-2.28.so", "[vdso]"};
    const struct trace_call own = {
        .function = &(struct trace_function){.object = "/app/libcell.so"}, .file = ""};
    struct history history = {0};

    (void)state;
    for (size_t i = 0; i < G_N_ELEMENTS(objects); i++) {
        const struct trace_call call = {&own, &(struct trace_function){.object = objects[i]},
                                        .file = ""};

        assert_ptr_equal(history_add_sample(&history, &call, 1), &own);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_sample_in_libc_counts_for_its_caller)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
