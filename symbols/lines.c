#include "symbols/lines.h"

/* A function's entry has several rows. The first is its heading, and libdw would give the last. */
static Dwarf_Line *row_in_unit(Dwarf_Die *root, uint64_t offset)
{
    Dwarf_Lines *rows;
    size_t count;

    if (dwarf_getsrclines(root, &rows, &count) != 0)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Line *row = dwarf_onesrcline(rows, i);
        Dwarf_Addr address;
        bool is_end;

        if (dwarf_lineaddr(row, &address) == 0 && address == offset &&
            dwarf_lineendsequence(row, &is_end) == 0 && !is_end)
            return row;
    }
    return dwarf_getsrc_die(root, offset);
}

bool lines_find_unit(Dwarf *dwarf, uint64_t offset, Dwarf_Die *root)
{
    Dwarf_CU *unit = NULL;

    if (!dwarf)
        return false;
    if (dwarf_addrdie(dwarf, offset, root))
        return true;
    /* Clang leaves out the index that dwarf_addrdie() needs. */
    while (dwarf_get_units(dwarf, unit, &unit, NULL, NULL, root, NULL) == 0)
        if (dwarf_haspc(root, offset) > 0)
            return true;
    return false;
}

struct source_line lines_of_row(Dwarf_Line *row)
{
    int number;

    if (!row || dwarf_lineno(row, &number) != 0 || number <= 0)
        return (struct source_line){0};
    return (struct source_line){dwarf_linesrc(row, NULL, NULL), number};
}

struct source_line lines_find(Dwarf *dwarf, uint64_t offset)
{
    Dwarf_Die root;

    return lines_of_row(lines_find_unit(dwarf, offset, &root) ? row_in_unit(&root, offset) : NULL);
}
