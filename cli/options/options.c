#include "cli/options/options.h"

#include <argp.h>
#include <assert.h>
#include <errno.h>
#include <string.h>

enum { MAX_ROWS = 64, FIRST_KEY = 256, WIDTH = 79 };

/* A command's table with the shared ones copied in, and the same as argp wants it. */
struct table {
    struct option_row rows[MAX_ROWS];
    struct argp_option entries[MAX_ROWS + 1];
    char labels[MAX_ROWS][32]; /* Of choices, which are indented below their option. */
    size_t count;
    const struct command_line *line;
    bool help;
    char *error;
};

int choices_find(choice_at *choices, const char *name)
{
    for (int i = 0; choices(i).name; i++)
        if (strcasecmp(choices(i).name, name) == 0)
            return i;
    return -1;
}

struct choices_list choices_list(choice_at *choices, const char *conjunction)
{
    struct choices_list list = {""};

    for (size_t i = 0; choices(i).name; i++) {
        size_t used = strlen(list.text);

        if (i && !choices(i + 1).name)
            snprintf(list.text + used, sizeof list.text - used, " %s %s", conjunction,
                     choices(i).name);
        else
            snprintf(list.text + used, sizeof list.text - used, "%s%s", i ? ", " : "",
                     choices(i).name);
    }
    return list;
}

/* argp sorts the entries of a group by name, so each is a group of its own. */
static void add_entry(struct table *table, struct option_row row, struct argp_option entry)
{
    assert(table->count < MAX_ROWS);
    entry.group = (int)table->count + 1;
    table->rows[table->count] = row;
    table->entries[table->count++] = entry;
}

static void add_choices(struct table *table, choice_at *choices, int indent)
{
    for (size_t i = 0; choices && choices(i).name && choices(i).help; i++) {
        char *label = table->labels[table->count];

        snprintf(label, sizeof *table->labels, "%*s%s", indent, "", choices(i).name);
        add_entry(table, (struct option_row){0},
                  (struct argp_option){.name = label, .flags = OPTION_DOC, .doc = choices(i).help});
    }
}

static void add_rows(struct table *table, const struct option_row *rows,
                     const struct option_row *includer)
{
    for (; rows && (rows->name || rows->include); rows++) {
        struct option_row row = *rows;

        if (includer && includer->target) {
            row.target = includer->target;
            row.flag = includer->flag;
        }
        if (row.include) {
            add_rows(table, row.include, &row);
            continue;
        }
        add_entry(table, row,
                  (struct argp_option){.name = row.name,
                                       .key = row.letter ?: FIRST_KEY + (int)table->count,
                                       .arg = row.value,
                                       .flags = (row.help ? 0 : OPTION_HIDDEN) |
                                                (row.value_is_optional ? OPTION_ARG_OPTIONAL : 0),
                                       .doc = row.help});
        add_choices(table, row.choices, 8);
    }
}

/* The word goes on the next line if it does not fit. Returns the new column. */
static int print_word(FILE *out, int column, int indent, const char *word)
{
    if (column + 1 + (int)strlen(word) > WIDTH)
        column = fprintf(out, "\n%*s", indent, "") - 1;
    return column + fprintf(out, " %s", word);
}

void options_print_usage(const struct command_line *line, FILE *out)
{
    struct table table = {0};
    int indent = fprintf(out, "usage: %s", line->name), column = indent;

    add_rows(&table, line->options, NULL);
    for (const struct option_row *row = table.rows; row < table.rows + table.count; row++) {
        const char *before_value = row->value_is_optional ? "[=" : row->value ? " " : "";
        char word[WIDTH];

        if (!row->help)
            continue;
        snprintf(word, sizeof word, "%s%s%s%s%s%s%s", row->is_required ? "" : "[",
                 row->letter ? "-" : "--", row->letter ? (char[]){row->letter, 0} : row->name,
                 before_value, row->value ?: "", row->value_is_optional ? "]" : "",
                 row->is_required ? "" : "]");
        column = print_word(out, column, indent, word);
    }
    if (line->operands)
        print_word(out, column, indent, line->operands);
    fputc('\n', out);
}

static void print_for_completion(const char *name, const char *value, choice_at *choices)
{
    printf("%s %s", name, value ?: "-");
    for (size_t i = 0; choices && choices(i).name; i++)
        printf(" %s", choices(i).name);
    putchar('\n');
}

/* packaging/completion.bash reads this: a line for each spelling, with its value and choices. */
static void list_options(const struct command_line *line, const struct table *table)
{
    const char *operands = NULL;

    for (const struct option_row *row = table->rows; row < table->rows + table->count; row++) {
        const char *value = row->value_is_optional ? NULL : row->value;

        if (row->help) {
            fputs("--", stdout);
            print_for_completion(row->name, value, row->choices);
        }
        if (row->letter)
            print_for_completion((char[]){'-', row->letter, 0}, value, row->choices);
    }
    if (line->operands)
        operands = line->runs_operands              ? "COMMAND"
                   : strstr(line->operands, "DIR")  ? "DIR"
                   : strstr(line->operands, "PATH") ? "PATH"
                                                    : NULL;
    print_for_completion("operands", operands, line->operand_choices);
}

static bool store(const struct option_row *row, const char *value, char error[TRACE_ERROR_SIZE])
{
    if (row->flag)
        *row->flag = true;
    if (row->text)
        *row->text = value;
    if (row->chosen && (*row->chosen = choices_find(row->choices, value)) < 0)
        return trace_fail(error, "--%s '%s': expected %s", row->name, value,
                          choices_list(row->choices, "or").text);
    return !row->set || row->set(row->target, row->name, value, error);
}

static void print_help(const struct command_line *line, const struct argp_state *state)
{
    options_print_usage(line, stdout);
    printf("\n%s\n\n%s%s", line->summary, line->details ?: "", line->details ? "\n" : "");
    argp_state_help(state, stdout, ARGP_HELP_LONG);
}

static error_t on_option(int key, char *value, struct argp_state *state)
{
    struct table *table = state->input;

    /* argp would follow a complaint with advice to try --usage, which we do not have. */
    if (key == ARGP_KEY_INIT)
        state->err_stream = NULL;
    if (key == ARGP_KEY_FINI && table->help)
        print_help(table->line, state);
    for (size_t i = 0; i < table->count; i++)
        if (table->rows[i].name && table->entries[i].key == key)
            return store(&table->rows[i], value, table->error) ? 0 : EINVAL;
    return ARGP_ERR_UNKNOWN;
}

static char *leave_out_notes(int key, const char *text, void *input)
{
    (void)input;
    return key == ARGP_KEY_HELP_DUP_ARGS_NOTE ? NULL : (char *)text;
}

enum options_result options_parse(const struct command_line *line, int argc, char **argv,
                                  char ***operands, char error[TRACE_ERROR_SIZE])
{
    struct table table = {.line = line, .error = error};
    struct argp argp = {table.entries, on_option, .help_filter = leave_out_notes};
    unsigned flags = ARGP_NO_EXIT | ARGP_NO_HELP | (line->runs_operands ? ARGP_NO_ARGS : 0);
    bool version = false;
    int first_operand = argc;

    add_choices(&table, line->operand_choices, 0);
    add_rows(&table, line->options, NULL);
    add_rows(&table,
             OPTIONS({"help", 'h', .flag = &table.help, .help = "print this text"},
                     {"version", .flag = &version, .help = "print the version"}),
             NULL);
    if (argc == 2 && strcmp(argv[1], "--list-options") == 0) {
        list_options(line, &table);
        return OPTIONS_ANSWERED;
    }

    *error = '\0';
    argv[0] = (char *)line->name; /* argp's complaints begin with it. */
    bool parsed = argp_parse(&argp, argc, argv, flags, &first_operand, &table) == 0;
    if (version && !table.help)
        printf("%.*s " CORERING_VERSION "\n", (int)strcspn(line->name, " "), line->name);
    if (version || table.help)
        return OPTIONS_ANSWERED;
    *operands = argv + first_operand;
    if (parsed && **operands && !line->operands)
        parsed = trace_fail(error, "unexpected argument \"%s\"", **operands);
    return parsed ? OPTIONS_PARSED : OPTIONS_WRONG;
}
