/*
 * The program behind `corering counters`. It opens counters with libcorering's own code, so what it
 * lists is what a traced program gets.   probe-counters working|all [NAME...]
 */
#include <stdio.h>
#include <string.h>

#include "libproducer/papi/library.h"

/* PAPI's own tables list counters that then cannot be opened, so each one is tried. */
static const char *try_counter(const char *name)
{
    struct papi_set set = PAPI_EMPTY_SET;
    long long value;
    const char *cause = papi_add(&set, name) ?: papi_start(&set) ?: papi_read(&set, &value);

    papi_close(&set);
    return cause;
}

static bool show(const char *name, const char *description, bool with_failures)
{
    const char *cause = try_counter(name);

    if (!cause)
        printf("%-40s %s\n", name, description);
    else if (with_failures)
        printf("%-40s unavailable: %s\n", name, cause);
    return !cause;
}

static int show_table(int first_code, int component, bool with_failures)
{
    int code = first_code, working = 0;
    PAPI_event_info_t info;

    for (int step = PAPI_ENUM_FIRST; papi.enum_cmp_event(&code, step, component) == PAPI_OK;
         step = PAPI_ENUM_EVENTS)
        if (papi.get_event_info(code, &info) == PAPI_OK)
            working += show(info.symbol, info.long_descr, with_failures);
    return working;
}

static int show_kernels(bool presets, bool with_failures)
{
    char name[PAPI_MAX_STR_LEN];
    int working = 0;

    for (const struct kernel_counter *each = kernel_counters; each->name; each++) {
        snprintf(name, sizeof name, "perf::%s", each->name);
        if (!presets || each->preset)
            working += show(presets ? each->preset : name, each->description, with_failures);
    }
    return working;
}

static int show_all(bool with_failures)
{
    int presets = papi_cpu_obstacle() ? show_kernels(true, with_failures)
                                      : show_table(PAPI_PRESET_MASK, 0, with_failures);
    int others = papi_cpu_obstacle() ? show_kernels(false, with_failures) : 0;

    for (int component = 0; component < papi.num_components(); component++) {
        const PAPI_component_info_t *info = papi.get_component_info(component);

        if (!info->disabled || info->disabled == PAPI_EDELAY_INIT)
            others += show_table(PAPI_NATIVE_MASK, component, with_failures);
        else if (with_failures && component != 0)
            fprintf(stderr, "corering: PAPI's component %s is off: %s\n", info->name,
                    info->disabled_reason);
    }
    if (presets == 0)
        fprintf(stderr, "corering: no hardware preset counts here. PAPI_TOT_CYC: %s\n",
                try_counter("PAPI_TOT_CYC"));
    return presets + others > 0 ? 0 : 1;
}

int main(int argc, char **argv)
{
    const char *cause = papi_load(1);
    int status = 0;

    if (cause) {
        fprintf(stderr, "corering: cannot use PAPI: %s\n", cause);
        return 1;
    }
    if (papi_cpu_obstacle())
        fprintf(stderr,
                "corering: only the kernel's generic counters are tried, since PAPI's own are off: "
                "%s\n",
                papi_cpu_obstacle());
    if (argc <= 2)
        status = show_all(argc == 2 && strcmp(argv[1], "all") == 0);
    for (int i = 2; i < argc; i++)
        status |= !show(argv[i], "counts", true);
    return fflush(stdout) == 0 ? status : 1;
}
