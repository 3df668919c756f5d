/* The chain of inlined calls that an instruction lies in. */
#ifndef SYMBOLS_INLINES_H
#define SYMBOLS_INLINES_H

#include "symbols/lines.h"

enum { INLINES_MAX_CALLS = 63, INLINES_REMEMBERED = 256 };

struct inlined_calls {
    size_t count;
    const char *folder;                              /* Where relative paths start, or NULL. */
    Dwarf_Die callees[INLINES_MAX_CALLS];            /* Outermost first. */
    struct source_line lines[INLINES_MAX_CALLS + 1]; /* Of each call, then of the instruction. */
};

/* Finding a function's entry takes a walk through its whole unit. Zeroed, this is empty. */
struct inlines_memory {
    Dwarf_Die functions[INLINES_REMEMBERED];
};

/* `function_start` only serves the memory. `dwarf` may be NULL. */
void inlines_find(Dwarf *dwarf, struct inlines_memory *memory, uint64_t function_start,
                  uint64_t offset, struct inlined_calls *calls);

/* The caller frees it. NULL if it has none. */
char *inlines_name(Dwarf_Die *callee);

#endif
