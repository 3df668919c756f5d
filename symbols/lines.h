/* Source lines, from an object's debug information. */
#ifndef SYMBOLS_LINES_H
#define SYMBOLS_LINES_H

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

struct source_line {
    const char *path; /* NULL if unknown. It points into the debug information. */
    int number;
};

/* `dwarf` and `row` may be NULL. */
struct source_line lines_find(Dwarf *dwarf, uint64_t offset);
bool lines_find_unit(Dwarf *dwarf, uint64_t offset, Dwarf_Die *root);
struct source_line lines_of_row(Dwarf_Line *row);

#endif
