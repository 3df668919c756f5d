#include "cli/command.h"

#include <glib.h>
#include <stdio.h>

#include "cli/progress.h"
#include "libtrace/include/text.h"

enum { MAX_COMMANDS = 32, MAX_DAMAGE_MESSAGES = 20 };

static const struct command *commands[MAX_COMMANDS], *current;
static size_t command_count;

void command_register(const struct command *command)
{
    size_t at = command_count++;

    g_assert(at < MAX_COMMANDS);
    for (; at && strcmp(commands[at - 1]->word, command->word) > 0; at--)
        commands[at] = commands[at - 1];
    commands[at] = command;
}

static void list_commands(FILE *out)
{
    fputs("usage: corering COMMAND [OPTION...]\n\n", out);
    for (size_t i = 0; i < command_count; i++)
        fprintf(out, "  %-9s %s\n", commands[i]->word, commands[i]->line.summary);
    fputs("\n`corering COMMAND --help` describes one; --version prints the version.\n", out);
}

static int run_current(int argc, char **argv)
{
    char error[TRACE_ERROR_SIZE], **operands;
    enum options_result result = options_parse(&current->line, argc, argv, &operands, error);

    if (result == OPTIONS_ANSWERED)
        return EXIT_DONE;
    if (result == OPTIONS_WRONG)
        return command_misuse("%s", error);
    if (g_strcmp0(current->line.operands, ONE_TRACE) == 0 && g_strv_length(operands) != 1)
        return command_misuse("give one trace folder");
    return current->run(operands);
}

int command_dispatch(int argc, char **argv)
{
    if (argc < 2) {
        list_commands(stderr);
        return EXIT_USAGE;
    }

    bool wants_help = g_str_equal(argv[1], "help");
    const char *word = !wants_help ? argv[1] : argv[2] ?: "--help";
    if (g_str_equal(word, "--help") || g_str_equal(word, "-h")) {
        list_commands(stdout);
        return EXIT_DONE;
    }
    if (g_str_equal(word, "--version")) {
        puts("corering " CORERING_VERSION);
        return EXIT_DONE;
    }
    for (size_t i = 0; i < command_count; i++)
        if (g_str_equal(word, commands[i]->word))
            current = commands[i];
    if (!current) {
        command_warn("there is no command \"%s\"", word);
        list_commands(stderr);
        return EXIT_USAGE;
    }
    return wants_help ? run_current(2, (char *[]){argv[2], "--help", NULL})
                      : run_current(argc - 1, argv + 1);
}

static __attribute__((format(printf, 1, 0))) void warn_with(const char *format, va_list arguments)
{
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    g_autofree char *safe = text_for_terminal(message);

    progress_clear();
    if (*safe)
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
    WARN_WITH_ARGUMENTS(format);
    options_print_usage(&current->line, stderr);
    return EXIT_USAGE;
}

void command_on_problem(void *damaged, enum trace_problem problem, const char *message)
{
    if (problem != TRACE_UNFINISHED)
        command_warn("%s", message);
    *(bool *)damaged |= problem == TRACE_DAMAGE;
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

void command_wait_for_trace(const char *directory)
{
    enum { POLL_US = 25000, POLLS = 120 };
    char error[TRACE_ERROR_SIZE];
    struct trace_reader *reader = NULL;

    for (int polls = 0; polls < POLLS && !(reader = trace_open(directory, NULL, error)); polls++)
        g_usleep(POLL_US);
    trace_close(reader);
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

void command_print_json(const json_t *json)
{
    /* ASCII only: JSON leaves other control characters as they are, even for a terminal. */
    json_dumpf(json, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    putchar('\n');
}

char *command_installed_path(const char *relative)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *bin = g_path_get_dirname(self ? self : "/usr/local/bin/corering");
    g_autofree char *prefix = g_path_get_dirname(bin);

    return g_build_filename(prefix, relative, NULL);
}

char **command_installed_argv(const char *relative, const char *const *arguments)
{
    g_autofree char *path = command_installed_path(relative);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    g_strv_builder_add(builder, path);
    g_strv_builder_addv(builder, (const char **)arguments);
    return g_strv_builder_end(builder);
}
