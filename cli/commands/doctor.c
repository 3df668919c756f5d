/* corering doctor: whether this host can trace at full speed, and what to change if not. */
#include <stdio.h>
#include <unistd.h>

#include "analysis/json.h"
#include "cli/command.h"
#include "cli/doctor/checks.h"
#include "cli/run/sampling.h"
#include "libtrace/include/text.h"

static bool as_json;

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* The NAME of each installed FOLDER/PREFIXNAME.so, as a list to g_free(). */
static char *list_installed(const char *folder, const char *prefix)
{
    g_autofree char *path = command_installed_path(folder);
    g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

    for (const char *file; directory && (file = g_dir_read_name(directory));)
        if (g_str_has_prefix(file, prefix) && g_str_has_suffix(file, ".so"))
            g_ptr_array_add(names, g_strndup(file + strlen(prefix),
                                             strlen(file) - strlen(prefix) - strlen(".so")));
    g_ptr_array_sort(names, compare_texts);
    g_ptr_array_add(names, NULL);
    return g_strjoinv(", ", (char **)names->pdata);
}

static struct diagnosis check_adapters(void)
{
    g_autofree char *adapters = list_installed("lib/corering", "libcorering-");
    g_autofree char *backends = list_installed("lib/corering/mpi", "");

    if (!*adapters)
        return DIAGNOSIS(HEALTH_WARNING,
                         "Install corering again; a copy of the program is not enough.",
                         "there are none in ../lib/corering, as seen from this program");
    if (!*backends)
        return DIAGNOSIS(HEALTH_OK, NULL, "%s", adapters);
    return DIAGNOSIS(HEALTH_OK, NULL, "%s; mpi is built for %s", adapters, backends);
}

static struct diagnosis check_sampling(void)
{
    g_autofree char *obstacle = sampling_obstacle((char *[]){NULL});

    if (!obstacle)
        return DIAGNOSIS(HEALTH_OK, NULL, "perf events are allowed, so stacks can be sampled");
    return DIAGNOSIS(HEALTH_WARNING,
                     sampling_is_installed()
                         ? "Until then, --trace cpu and attach fail, and profile has CPU times "
                           "from /proc but no stacks."
                         : "Install those, and build corering again.",
                     "%s", obstacle);
}

static struct diagnosis check_features(void)
{
    static const char *const losses[] = {LOSSES NULL}; /* From packaging/dependencies.mk. */
    static const char *const all[] = {LOSSES GPU_LOSSES NULL};
    g_autofree char *list = g_strjoinv("; ", (char **)all);

    /* Most hosts have no use for NVIDIA's headers. */
    if (!losses[0])
        return DIAGNOSIS(HEALTH_OK, NULL, "%s", *list ? list : "the build left nothing out");
    return DIAGNOSIS(HEALTH_WARNING, "Install those that you want, and build corering again.", "%s",
                     list);
}

static const struct check {
    const char *name;
    struct diagnosis (*run)(void);
} checks[] = {
    {"clock", check_clock},       {"rseq", check_rseq},         {"io_uring", check_io_uring},
    {"shm", check_shm},           {"sampling", check_sampling}, {"counters", check_counters},
    {"adapters", check_adapters}, {"features", check_features}, {"tracing", check_tracing},
};

static const char *const health_names[] = {"ok", "warning", "failed"};

static void print_diagnosis(const char *name, const struct diagnosis *diagnosis)
{
    g_autofree char *finding = text_for_terminal(diagnosis->finding);

    printf("%-8s %-9s %s\n", health_names[diagnosis->health], name, finding);
    if (diagnosis->advice)
        printf("%-18s %s\n", "", diagnosis->advice);
}

static int run(char **operands)
{
    json_auto_t *list = json_array();
    bool ok = true;

    (void)operands;
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++) {
        struct diagnosis diagnosis = checks[i].run();

        ok &= diagnosis.health != HEALTH_FAILED;
        if (as_json)
            json_array_append_new(list, json_pack("{ss ss so ss?}", "name", checks[i].name,
                                                  "status", health_names[diagnosis.health],
                                                  "finding", text_to_json(diagnosis.finding),
                                                  "advice", diagnosis.advice));
        else
            print_diagnosis(checks[i].name, &diagnosis);
        g_free(diagnosis.finding);
    }
    if (as_json) {
        json_auto_t *result = json_pack("{sb sO}", "ok", ok, "checks", list);

        command_print_json(result);
    }
    return ok ? EXIT_DONE : EXIT_FAILED;
}

COMMAND("doctor", run, .summary = "Check this host for tracing, and say what to change",
        .details =
            "Looks at the clock, rseq, io_uring, /dev/shm, sampling, counters and adapters,\n"
            "and traces a small job. Exits with 1 if nothing can be traced; warnings leave\n"
            "the status 0.\n",
        .options = OPTIONS({"json", .flag = &as_json, .help = "print the same as JSON"}))
