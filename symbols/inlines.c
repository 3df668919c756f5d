#include "symbols/inlines.h"

#include <dwarf.h>
#include <stdio.h>
#include <string.h>

#include "symbols/functions.h"

enum { MAX_NESTING = 200 };

static bool may_hold_functions(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_subprogram ||
           tag == DW_TAG_lexical_block || tag == DW_TAG_structure_type ||
           tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static bool find_function(Dwarf_Die *scope, uint64_t offset, int nesting, Dwarf_Die *function)
{
    Dwarf_Die child;

    if (nesting == MAX_NESTING || dwarf_child(scope, &child) != 0)
        return false;
    do {
        const int tag = dwarf_tag(&child);

        if (tag == DW_TAG_subprogram && dwarf_haspc(&child, offset) > 0) {
            *function = child;
            return true;
        }
        if (may_hold_functions(tag) && find_function(&child, offset, nesting + 1, function))
            return true;
    } while (dwarf_siblingof(&child, &child) == 0);
    return false;
}

static bool enter_child(Dwarf_Die *scope, uint64_t offset)
{
    if (dwarf_child(scope, scope) != 0)
        return false;
    do {
        const int tag = dwarf_tag(scope);

        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
            dwarf_haspc(scope, offset) > 0)
            return true;
    } while (dwarf_siblingof(scope, scope) == 0);
    return false;
}

static struct source_line line_of_call(Dwarf_Die *unit, Dwarf_Die *callee)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, number;
    Dwarf_Files *files;

    if (dwarf_formudata(dwarf_attr(callee, DW_AT_call_file, &attribute), &file) != 0 ||
        dwarf_formudata(dwarf_attr(callee, DW_AT_call_line, &attribute), &number) != 0 ||
        dwarf_getsrcfiles(unit, &files, NULL) != 0)
        return (struct source_line){0};
    return (struct source_line){dwarf_filesrc(files, file, NULL, NULL), (int)number};
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

void inlines_find(Dwarf *dwarf, struct inlines_memory *memory, uint64_t function_start,
                  uint64_t offset, struct inlined_calls *calls)
{
    Dwarf_Die *function = &memory->functions[function_start / 16 % INLINES_REMEMBERED], unit;
    const bool is_remembered = function->addr && dwarf_haspc(function, offset) > 0;

    calls->count = 0;
    calls->folder = NULL;
    calls->lines[0] = (struct source_line){0};
    if (is_remembered ? !dwarf_diecu(function, &unit, NULL, NULL)
                      : !lines_find_unit(dwarf, offset, &unit))
        return;
    calls->folder = text_of(&unit, DW_AT_comp_dir);
    if (is_remembered || find_function(&unit, offset, 0, function)) {
        for (Dwarf_Die scope = *function; enter_child(&scope, offset);) {
            if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
                continue;
            calls->lines[calls->count] = line_of_call(&unit, &scope);
            if (calls->count == INLINES_MAX_CALLS)
                return;
            calls->callees[calls->count++] = scope;
        }
    }
    calls->lines[calls->count] = lines_of_row(dwarf_getsrc_die(&unit, offset));
}

static bool has_scopes(Dwarf_Die *die)
{
    Dwarf_Die unit;
    const int language = dwarf_srclang(dwarf_diecu(die, &unit, NULL, NULL));

    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_11 ||
           language == DW_LANG_C_plus_plus_14 || language == DW_LANG_Rust;
}

char *inlines_name(Dwarf_Die *callee)
{
    const char *symbol =
        text_of(callee, DW_AT_linkage_name) ?: text_of(callee, DW_AT_MIPS_linkage_name);
    const char *name = text_of(callee, DW_AT_name), *path;
    char *placed;
    int line;

    if (symbol || !name)
        return symbol ? function_demangle(symbol) : NULL;
    /* This name lacks its class, and every lambda is called operator(). */
    if (!has_scopes(callee) || !(path = dwarf_decl_file(callee)) ||
        dwarf_decl_line(callee, &line) != 0)
        return strdup(name);
    return asprintf(&placed, "%s (%s:%d)", name, basename(path), line) < 0 ? NULL : placed;
}
