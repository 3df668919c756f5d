#include "cli/run/adapters.h"

#include <glib.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/run/executable.h"

/* The search for an adapter's events gives up, in silence, past these. */
#define MAX_SEARCHED_EVENTS 2000000
#define MAX_SEARCHED_BYTES (1ull << 30)

#ifdef WITHOUT_OMPT
#define OMPT_CAUSE ", or uses LLVM's, which corering sees only if it is built with libomp-dev"
#else
#define OMPT_CAUSE ""
#endif

struct adapter {
    const char *name;
    const char *help;
    const char *globs[8]; /* Its events have one of these names... */
    const char *field;    /* ...and, unless this is NULL, some have this field. */
    const char *cause;    /* Why a program that loaded it may give it nothing to record. */
    bool is_cheap;        /* So `auto` includes it. */
    const char *variable; /* That tells NVIDIA's libraries where it is, or NULL. */
};

enum { FIRST_PRELOADED = 2 };

static const struct adapter adapters[] = {
    {.name = "auto", .help = "cpu, omp, mpi, pthread, kokkos and nvtx, as far as they apply here"},
    {.name = "cpu", .help = "stack samples, and when each thread runs, is pre-empted or blocks"},
    {"omp",
     "OpenMP's regions, loops, tasks and barriers",
     {"omp *"},
     NULL,
     "the program ran no OpenMP construct, has its OpenMP runtime linked statically, or has "
     "another OMPT tool" OMPT_CAUSE,
     .is_cheap = true},
    {"mpi",
     "MPI calls and messages",
     {"MPI_*"},
     NULL,
     "the program made no MPI call, has MPI linked statically, or calls it through dlsym",
     .is_cheap = true},
    {"pthread",
     "threads, and their waits for locks",
     {"pthread_*", "sem_*", "sleep in *", "disk sync in *", "poll", "select", "epoll_wait"},
     NULL,
     "the program started no thread and waited for none",
     .is_cheap = true},
    {"io",
     "reads and writes",
     {"*write*", "*read*", "*sync*", "send*", "recv*", "copy_file_range", "*splice", "tee"},
     "fd",
     .cause = "the program read and wrote nothing through the C library (mmap and io_uring are not "
              "seen)"},
    {"functions",
     "calls of the functions that the compiler instrumented",
     {"*"},
     "object",
     .cause = "the program was not compiled with -finstrument-functions"},
    {"malloc",
     "allocations, and the memory in use",
     {"memory_in_use", "*alloc*", "*memalign", "free"},
     NULL,
     .cause = "the program allocated nothing, has an allocator of its own built in, or uses a "
              "sanitizer's"},
    {"python",
     "Python's calls and garbage collections",
     {"* (*:*)", "python gc"},
     NULL,
     .cause = "the program ran no CPython of release 3.9 or later"},
    {"kokkos",
     "Kokkos's loops, regions, copies, fences and allocations",
     {"kokkos *"},
     NULL,
     "the program does not use Kokkos, or names another Kokkos tool on its command line or in its "
     "code",
     .is_cheap = true},
    {"cuda",
     "kernels and copies on NVIDIA GPUs, and the calls that launch and wait for them",
     {"cu*"},
     "gpu_launch",
     "the program launched nothing on a GPU, or CUPTI could not start, as it then said above",
     .variable = "CUDA_INJECTION64_PATH"},
    {"nvtx",
     "NVTX's ranges and marks",
     {"*"},
     "range_category",
     "the program made no NVTX range or mark",
     .is_cheap = true,
     .variable = "NVTX_INJECTION64_PATH"},
};

static bool is_chosen(unsigned chosen, size_t index)
{
    return chosen & 1u << index;
}

struct choice adapter_choices(size_t index)
{
    if (index == G_N_ELEMENTS(adapters))
        return (struct choice){0};
    return (struct choice){adapters[index].name, adapters[index].help};
}

bool adapters_add(void *chosen, const char *option, const char *list, char error[TRACE_ERROR_SIZE])
{
    g_auto(GStrv) names = g_strsplit_set(list, ", \t", -1);
    unsigned listed = 0;

    for (char **name = names; *name; name++) {
        int index = choices_find(adapter_choices, *name);

        if (index >= 0)
            listed |= 1u << index;
        else if (**name)
            return trace_fail(error, "--%s: there is no adapter '%s'; there are %s", option, *name,
                              choices_list(adapter_choices, "and").text);
    }
    *(unsigned *)chosen |= listed;
    return listed || trace_fail(error, "--%s needs one or more of %s", option,
                                choices_list(adapter_choices, "and").text);
}

static void prepend(char ***environment, const char *variable, const char *value)
{
    const char *old = g_environ_getenv(*environment, variable);
    g_autofree char *joined = g_strjoin(":", value, old && *old ? old : NULL, NULL);

    *environment = g_environ_setenv(*environment, variable, joined, TRUE);
}

static void append_item(GString *list, char separator, const char *item)
{
    if (list->len)
        g_string_append_c(list, separator);
    g_string_append(list, item);
}

static char *library_of(const struct adapter *adapter)
{
    return g_strdup_printf("libcorering-%s.so", adapter->name);
}

/* A blank separates the entries of LD_PRELOAD, but not those of LD_LIBRARY_PATH. */
static bool needs_search(const char *folder)
{
    return strchr(folder, ' ');
}

static bool suits_loader(const char *folder)
{
    return !strpbrk(folder, needs_search(folder) ? ":;" : ":");
}

/* What `auto` adds: nothing that could keep the program from running as it would without us. */
static unsigned choose_for(const char *program, const char *folder)
{
    unsigned chosen = 0;

    if (!suits_loader(folder) || executable_obstacle(program) ||
        executable_has_other_loader(program))
        return 0;
    for (size_t i = FIRST_PRELOADED; i < G_N_ELEMENTS(adapters); i++) {
        g_autofree char *file = library_of(&adapters[i]);
        g_autofree char *path = g_build_filename(folder, file, NULL);

        if (adapters[i].is_cheap && access(path, R_OK) == 0)
            chosen |= 1u << i;
    }
    return chosen;
}

/* There is room for one tool, and one that the user has named keeps it. */
static void inject(const struct adapter *adapter, const char *path, char ***environment)
{
    const char *other = g_environ_getenv(*environment, adapter->variable);
    g_autofree char *file = library_of(adapter);

    if (other && *other && !g_str_has_suffix(other, file))
        command_warn("--trace %s gives way to another profiler: %s is already set to %s",
                     adapter->name, adapter->variable, other);
    else
        *environment = g_environ_setenv(*environment, adapter->variable, path, TRUE);
}

int adapters_prepare(unsigned chosen, const char *program, char ***environment)
{
    g_autofree char *folder = command_installed_path("lib/corering");

    if (chosen & TRACE_AUTO)
        chosen |= choose_for(program, folder);
    if (!(chosen >> FIRST_PRELOADED))
        return EXIT_DONE;

    g_autoptr(GString) preload = g_string_new(NULL);
    g_autoptr(GString) names = g_string_new(NULL);
    bool by_search = needs_search(folder);

    if (!suits_loader(folder))
        return command_fail("--trace: the dynamic loader cannot take the path %s; install corering "
                            "in a folder without ':' or ';'",
                            folder);
    for (size_t i = FIRST_PRELOADED; i < G_N_ELEMENTS(adapters); i++) {
        if (!is_chosen(chosen, i))
            continue;

        g_autofree char *file = library_of(&adapters[i]);
        g_autofree char *path = g_build_filename(folder, file, NULL);

        if (access(path, R_OK) != 0)
            return command_fail("--trace %s: cannot read %s; this corering was built without that "
                                "adapter, for want of its development package",
                                adapters[i].name, path);
        append_item(preload, ':', by_search ? file : path);
        append_item(names, ',', adapters[i].name);
        if (adapters[i].variable)
            inject(&adapters[i], path, environment);
    }
    if (by_search)
        prepend(environment, "LD_LIBRARY_PATH", folder);
    /* Ours come first, and pass each call on to whatever the user preloads. */
    prepend(environment, "LD_PRELOAD", preload->str);
    /* Otherwise a program built with AddressSanitizer refuses to start behind any preload. */
    prepend(environment, "ASAN_OPTIONS", "verify_asan_link_order=0");
    *environment = g_environ_setenv(*environment, "CORERING_TRACE", names->str, TRUE);
    return EXIT_DONE;
}

/* True only if the whole trace was searched in vain, and nothing was dropped. */
static bool surely_lacks(const char *directory, const char *glob, const char *field)
{
    struct trace_options options = {.name_glob = glob};
    char error[TRACE_ERROR_SIZE];
    struct trace_reader *reader = trace_open(directory, &options, error);
    struct trace_summary summary;
    const struct trace_event *event;

    if (!reader)
        return false;
    trace_summarize(reader, &summary);

    bool lacks = summary.complete && summary.first_ns == 0 && summary.bytes <= MAX_SEARCHED_BYTES;

    for (unsigned seen = 0; lacks && (event = trace_next(reader)); seen++) {
        if (trace_type_is_event(event->type))
            lacks = field && trace_field_index(event->kind, field) < 0;
        lacks &= seen < MAX_SEARCHED_EVENTS;
    }
    trace_summarize(reader, &summary);
    trace_close(reader);
    return lacks && summary.dropped == 0;
}

static bool recorded_nothing(const struct adapter *adapter, const char *directory)
{
    for (size_t i = 0; i < G_N_ELEMENTS(adapter->globs) && adapter->globs[i]; i++) {
        if (!surely_lacks(directory, adapter->globs[i], adapter->field))
            return false;
    }
    return true;
}

/* The driver's device on Linux, on WSL and on Jetson. */
static bool has_gpu(void)
{
    return access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0 ||
           access("/dev/nvmap", F_OK) == 0;
}

void adapters_explain(unsigned chosen, const char *directory, char *const *command)
{
    if (!chosen && surely_lacks(directory, NULL, NULL))
        command_warn("no events were recorded. For a program without CR_ calls, add --trace with "
                     "any of %s",
                     choices_list(adapter_choices, "and").text);
    for (size_t i = FIRST_PRELOADED; i < G_N_ELEMENTS(adapters); i++) {
        if (!is_chosen(chosen, i) || !recorded_nothing(&adapters[i], directory))
            continue;

        const char *obstacle = executable_obstacle(command[0]);

        if (obstacle)
            command_warn("--trace %s recorded nothing: %s %s, so no adapter can be loaded into it",
                         adapters[i].name, command[0], obstacle);
        else if (g_str_equal(adapters[i].name, "cuda") && !has_gpu())
            command_warn("--trace cuda recorded nothing: this host has no NVIDIA GPU, or its "
                         "driver is not loaded");
        else
            command_warn("--trace %s recorded nothing: most likely %s. A filter in the config, or "
                         "a wrapper that clears LD_PRELOAD, has the same effect",
                         adapters[i].name, adapters[i].cause);
    }
}
