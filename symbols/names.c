#include "symbols/names.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "symbols/inlines.h"

enum { PLACE_SIZE = 128, CUT_HEAD_BYTES = 440, CUT_TAIL_BYTES = 240, WHOLE_BYTES = 720 };
enum { MOST_NAMESAKES_COMPARED = 16 }; /* Each may cost the line table of its source file. */

_Static_assert(SYMBOLS_MAX_LABEL_BYTES + WHOLE_BYTES + PLACE_SIZE + 4 <= SYMBOLS_MAX_NAME_BYTES,
               "a site's name fits");

int names_open(struct object_names *names, const struct object_identity *identity, int pid)
{
    *names = (struct object_names){0};
    snprintf(names->file_name, sizeof names->file_name, "%s", basename(identity->path));
    return object_open(&names->file, identity, pid);
}

void names_close(struct object_names *names)
{
    functions_free(&names->functions);
    dwarf_end(names->dwarf);
    object_close(&names->file);
    inflated_free(&names->inflated);
}

const struct function *names_function_at(struct object_names *names, uint64_t offset)
{
    if (!names->has_functions)
        names->functions = functions_read(names->file.elf);
    names->has_functions = true;
    return functions_find(&names->functions, offset);
}

Dwarf *names_dwarf(struct object_names *names)
{
    if (!names->has_dwarf) {
        names->inflated = inflate_sections(names->file.elf);
        names->dwarf = dwarf_begin_elf(names->file.elf, DWARF_C_READ, NULL);
    }
    names->has_dwarf = true;
    return names->dwarf;
}

static struct source_line line_at(struct object_names *names, uint64_t offset)
{
    return lines_find(names_dwarf(names), offset);
}

static void write_place(const struct object_names *names, struct source_line line, uint64_t offset,
                        char place[PLACE_SIZE])
{
    if (line.path)
        snprintf(place, PLACE_SIZE, "%.*s:%d", PLACE_SIZE - 20, basename(line.path), line.number);
    else
        snprintf(place, PLACE_SIZE, "%s+%#" PRIx64, names->file_name, offset);
}

static const char *start_of_character(const char *text)
{
    for (int i = 0; i < 3 && (*text & 0xc0) == 0x80; i++)
        text--;
    return text;
}

/* A method's own name comes last, so the middle goes. The hash keeps different names different. */
int names_write_shortened(const char *name, char *to, size_t capacity)
{
    size_t length = strlen(name);

    if (length <= WHOLE_BYTES)
        return snprintf(to, capacity, "%s", name);
    return snprintf(to, capacity, "%.*s...#%016" PRIx64 "...%s",
                    (int)(start_of_character(name + CUT_HEAD_BYTES) - name), name,
                    XXH3_64bits(name, length), start_of_character(name + length - CUT_TAIL_BYTES));
}

/* Whether a line tells this function from every namesake that is not a copy of it, as each source
 * file has of a static function in a header. C++ makes several different functions from one line.
 */
static bool line_tells_apart(struct object_names *names, const struct function *function,
                             struct source_line line, bool *has_only_copies)
{
    const struct function *other = function->namesake;

    *has_only_copies = true;
    for (int i = 0; other != function && i < MOST_NAMESAKES_COMPARED; i++) {
        struct source_line its = line_at(names, other->offset);
        bool reads_the_same = its.path && its.number == line.number &&
                              strcmp(basename(its.path), basename(line.path)) == 0;

        if (reads_the_same &&
            (strcmp(other->symbol, function->symbol) != 0 || strcmp(its.path, line.path) != 0))
            return false;
        *has_only_copies &= reads_the_same;
        other = other->namesake;
    }
    *has_only_copies &= other == function;
    return true;
}

/* For a stub, whose resolver is called NAME.resolver. */
static char *name_of_clones(struct object_names *names, uint64_t offset,
                            const struct function **resolver)
{
    offset = functions_resolver_of_stub(names->file.elf, offset);
    *resolver = offset ? names_function_at(names, offset) : NULL;

    const char *suffix = *resolver ? strstr((*resolver)->symbol, ".resolver") : NULL;
    char *symbol = suffix ? strndup((*resolver)->symbol, suffix - (*resolver)->symbol) : NULL;
    char *name = symbol ? function_demangle(symbol) : NULL;

    free(symbol);
    return name;
}

void names_of_function(struct object_names *names, uint64_t offset, struct symbols_answer *answer)
{
    const struct function *function = names_function_at(names, offset);
    char *name = function ? function_name(function) : name_of_clones(names, offset, &function);
    char place[PLACE_SIZE];
    bool has_only_copies;

    if (!name && !function)
        name = functions_variable_name(names->file.elf, offset);
    if (!name)
        return;
    const size_t length = names_write_shortened(name, answer->text, sizeof answer->text);
    free(name);
    answer->plain_length = length;
    if (!function || function->namesake == function)
        return;

    struct source_line line = line_at(names, function->offset);
    if (!line.path || !line_tells_apart(names, function, line, &has_only_copies))
        line.path = NULL;
    else if (has_only_copies)
        return;
    write_place(names, line, function->offset, place);
    snprintf(answer->text + length, sizeof answer->text - length, " (%s)", place);
}

/* For the body of a parallel construct, the function that a compiler has moved it out of. */
static char *source_function(struct object_names *names, uint64_t offset)
{
    static const char *const suffixes[] = {" [clone .", "._omp_fn.", ".omp_outlined"};
    const struct function *function = offset ? names_function_at(names, offset) : NULL;
    char *name = function && function->symbol[0] != '.' ? function_name(function) : NULL;

    for (size_t i = 0; name && i < sizeof suffixes / sizeof *suffixes; i++) {
        char *suffix = strstr(name, suffixes[i]);

        if (suffix)
            *suffix = '\0';
    }
    return name;
}

static bool is_in_cxx_library(struct source_line line)
{
    return line.path && strstr(line.path, "/include/") && strstr(line.path, "/c++/");
}

/* std::mutex::lock() and its like are inlined. This moves `line` out to where the program calls
 * them, and returns the name of the function there, if that was inlined too. */
static char *leave_cxx_library(struct object_names *names, uint64_t offset,
                               struct source_line *line)
{
    struct inlines_memory memory = {0};
    struct inlined_calls calls;

    inlines_find(names_dwarf(names), &memory, 0, offset, &calls);
    for (size_t i = calls.count; i-- > 0;) {
        if (calls.lines[i].path && !is_in_cxx_library(calls.lines[i])) {
            char *name = i > 0 ? inlines_name(&calls.callees[i - 1]) : NULL;
            char *place = name ? strrchr(name, ' ') : NULL;

            if (place && place[1] == '(' && strchr(place, '.'))
                *place = '\0';
            *line = calls.lines[i];
            return name;
        }
    }
    return NULL;
}

void names_of_site(struct object_names *names, const char *label, uint64_t offset,
                   uint64_t caller_offset, struct symbols_answer *answer)
{
    struct source_line line = line_at(names, offset);
    char *name = is_in_cxx_library(line) ? leave_cxx_library(names, offset, &line) : NULL;
    char place[PLACE_SIZE], shortened[WHOLE_BYTES + 1];
    const char *blank = *label ? " " : "";

    /* A stripped library still has the names of the functions that it exports. */
    name = name ?: source_function(names, offset) ?: source_function(names, caller_offset);
    write_place(names, line, offset, place);
    if (name) {
        names_write_shortened(name, shortened, sizeof shortened);
        snprintf(answer->text, sizeof answer->text, "%s%s%s (%s)", label, blank, shortened, place);
    } else {
        snprintf(answer->text, sizeof answer->text, "%s%s%s", label, blank, place);
    }
    answer->plain_length = strlen(answer->text);
    free(name);
}
