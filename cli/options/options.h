/*
 * A command line, described by one table. The table gives the parsing (by glibc's argp), the usage
 * line, --help, and what bash completes. It needs libc alone, so collectord uses it too.
 */
#ifndef CLI_OPTIONS_OPTIONS_H
#define CLI_OPTIONS_OPTIONS_H

#include <stdio.h>

#include "libtrace/include/error.h"

/* A word that a value may be. A function gives them in turn, and then one without a name. */
struct choice {
    const char *name;
    const char *help; /* Or NULL in all of them, to leave them out of --help. */
};
typedef struct choice choice_at(size_t index);

/* A table ends with a row of zeros. */
struct option_row {
    const char *name;  /* Without its dashes. */
    char letter;       /* Its short form, or 0. */
    const char *value; /* Its value's name, or NULL. Bash completes DIR, FILE, PATH and SESSION. */
    const char *help;  /* NULL for an option that only corering itself gives. */
    choice_at *choices;
    bool value_is_optional;
    bool is_required; /* Shown without brackets. The command says when it is missing. */

    /* Where the option goes. Each of these that is not NULL is used. */
    bool *flag;
    const char **text;
    int *chosen; /* The index of its value among the choices. */
    bool (*set)(void *target, const char *name, const char *value, char error[TRACE_ERROR_SIZE]);
    void *target;

    /* In place of a name: a shared table. If this row has a target, those use it and its flag. */
    const struct option_row *include;
};
#define OPTIONS(...) ((const struct option_row[]){__VA_ARGS__, {0}})

struct command_line {
    const char *name;     /* As it is typed: "corering print". */
    const char *summary;  /* One line. */
    const char *details;  /* Whole lines for --help, or NULL. */
    const char *operands; /* As the usage line shows them, or NULL if there may be none. */
    choice_at *operand_choices;
    bool runs_operands; /* They are another command, whose options are not ours. */
    const struct option_row *options;
};

enum options_result {
    OPTIONS_PARSED,   /* *operands is the rest of argv. */
    OPTIONS_ANSWERED, /* It has printed the help or the version, and nothing is left to do. */
    OPTIONS_WRONG,    /* `error` says why. It is empty if argp has said so on stderr. */
};

enum options_result options_parse(const struct command_line *line, int argc, char **argv,
                                  char ***operands, char error[TRACE_ERROR_SIZE]);

void options_print_usage(const struct command_line *line, FILE *out);

/* The index of the choice with this name, in upper or lower case, or -1. */
int choices_find(choice_at *choices, const char *name);

/* With the conjunction "or": "text, csv or jsonl". */
struct choices_list {
    char text[256];
} choices_list(choice_at *choices, const char *conjunction);

#endif
