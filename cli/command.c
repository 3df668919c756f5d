#include "cli/command.h"

#include <glib.h>
#include <stdio.h>

#include "cli/progress.h"
#include "libtrace/include/text.h"
#include "libtrace/include/units.h"

enum { MAX_COMMANDS = 32, MAX_DAMAGE_MESSAGES = 20 };

static const struct command *commands[MAX_COMMANDS], *current;
static size_t command_count;

void command_register(const struct command *command)
{
    size_t at = command_count++;

    g_assert(at < MAX_COMMANDS);
    for (; at && strcmp(commands[at - 1]->name, command->name) > 0; at--)
        commands[at] = commands[at - 1];
    commands[at] = command;
}

static void list_commands(FILE *out)
{
    fputs("usage: corering COMMAND [OPTION...]\n\n", out);
    for (size_t i = 0; i < command_count; i++)
        fprintf(out, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n`corering COMMAND --help` describes one; --version prints the version.\n", out);
}

static bool is_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

/* Returns whether it was --help or --version. */
static bool answer_general_option(const char *word)
{
    if (strcmp(word, "--version") == 0)
        puts("corering " CORERING_VERSION);
    else if (!is_help(word))
        return false;
    else if (current)
        printf("usage: corering %s %s\n\n%s\n\n%s", current->name, current->usage, current->summary,
               current->help ? current->help : "");
    else
        list_commands(stdout);
    return true;
}

/* How many arguments are ours. Each option of `run` takes a value, and what follows them is another
 * program's. */
static int count_own_arguments(int argc, char **argv)
{
    bool runs_another = strcmp(current->name, "run") == 0, is_value = false;
    int own = 2;

    for (; own < argc && strcmp(argv[own], "--") != 0; own++) {
        const char *word = argv[own];

        if (runs_another && !is_value && word[0] != '-')
            break;
        is_value =
            !is_value && (g_str_has_prefix(word, "--") ? !strchr(word, '=') : strlen(word) == 2);
    }
    return own;
}

int command_dispatch(int argc, char **argv)
{
    static char title[64];

    if (argc < 2) {
        list_commands(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "help") == 0) {
        static char help[] = "--help";

        argv[1] = argc > 2 ? argv[2] : help;
        if (argc > 2)
            argv[2] = help;
    }
    if (answer_general_option(argv[1]))
        return EXIT_DONE;
    for (size_t i = 0; i < command_count; i++)
        if (strcmp(argv[1], commands[i]->name) == 0)
            current = commands[i];
    if (!current) {
        command_warn("there is no command \"%s\"", argv[1]);
        list_commands(stderr);
        return EXIT_USAGE;
    }
    for (int i = 2, own = count_own_arguments(argc, argv); i < own; i++)
        if (answer_general_option(argv[i]))
            return EXIT_DONE;
    snprintf(title, sizeof title, "corering %s", current->name);
    argv[1] = title;
    return current->run(argc - 1, argv + 1);
}

static __attribute__((format(printf, 1, 0))) void warn_with(const char *format, va_list arguments)
{
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    g_autofree char *safe = text_for_terminal(message);

    progress_clear();
    fprintf(stderr, "corering: %s\n", safe);
}

#define WARN_WITH_ARGUMENTS(format)                                                                \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        warn_with(format, arguments);                                                              \
        va_end(arguments);                                                                         \
    } while (0)

void command_warn(const char *format, ...)
{
    WARN_WITH_ARGUMENTS(format);
}

int command_fail(const char *format, ...)
{
    WARN_WITH_ARGUMENTS(format);
    return EXIT_FAILED;
}

int command_misuse(const char *format, ...)
{
    if (format)
        WARN_WITH_ARGUMENTS(format);
    if (current)
        fprintf(stderr, "usage: corering %s %s\n", current->name, current->usage);
    return EXIT_USAGE;
}

/* A bare number is read as `print` writes it: whole nanoseconds, or seconds with a point. */
bool command_parse_time(const char *option, const char *text, int64_t *ns)
{
    bool is_bare = *text && !text[strspn(text, "0123456789.")], is_whole = !strchr(text, '.');
    g_autofree char *with_unit = g_strconcat(text, !is_bare ? "" : is_whole ? "ns" : "s", NULL);
    uint64_t parsed;
    const char *fault = units_parse_duration(with_unit, &parsed);

    if (fault || parsed > INT64_MAX / 4) {
        command_warn("%s %s: %s", option, text, fault ? fault : "that is too late");
        return false;
    }
    if (is_bare && is_whole && parsed && parsed < 100000)
        command_warn("%s %s is taken as nanoseconds; write %ss for seconds", option, text, text);
    *ns = (int64_t)parsed;
    return true;
}

static void warn_of_damage(void *context, enum trace_problem problem, const char *message)
{
    static _Atomic int count;

    (void)context;
    if (problem == TRACE_MISSED)
        command_warn("%s", message);
    if (problem == TRACE_DAMAGE && ++count <= MAX_DAMAGE_MESSAGES)
        command_warn("%s%s", message,
                     count == MAX_DAMAGE_MESSAGES ? " (`corering check` lists any more)" : "");
}

struct trace_reader *command_open_trace(const char *directory, const struct trace_options *options)
{
    struct trace_options own = options ? *options : (struct trace_options){0};
    char error[TRACE_ERROR_SIZE];

    if (!own.on_problem)
        own.on_problem = warn_of_damage;
    struct trace_reader *reader = trace_open(directory, &own, error);
    if (!reader)
        command_warn("%s", error);
    return reader;
}

int command_close_trace(struct trace_reader *reader)
{
    struct trace_summary summary;

    trace_summarize(reader, &summary);
    trace_close(reader);
    return summary.damaged_places ? EXIT_FAILED : EXIT_DONE;
}

char *command_installed_path(const char *relative)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *bin = g_path_get_dirname(self ? self : "/usr/local/bin/corering");
    g_autofree char *prefix = g_path_get_dirname(bin);

    return g_build_filename(prefix, relative, NULL);
}
