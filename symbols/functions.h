/* The functions in an object's symbol table. */
#ifndef SYMBOLS_FUNCTIONS_H
#define SYMBOLS_FUNCTIONS_H

#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>

struct function {
    uint64_t offset, size;
    const char *symbol;
    bool is_global;
    const struct function *namesake; /* A ring of those that read the same; often only itself. */
};

struct functions {
    struct function *items; /* By offset, one for each. */
    size_t count;
};

/* A table that is missing or damaged gives no functions. They point into `elf`. */
struct functions functions_read(Elf *elf);
void functions_free(struct functions *functions);

/* By offset. Without memory for that, none are left. */
void functions_sort(struct functions *functions);

/* NULL where no symbol covers the offset. */
const struct function *functions_find(const struct functions *functions, uint64_t offset);

/* Demangled, of any length. The caller frees it. NULL without memory. */
char *function_name(const struct function *function);
char *function_demangle(const char *symbol);

/* The variable that holds the offset, as "table_lock" or "table+16", or NULL. To free(). */
char *functions_variable_name(Elf *elf, uint64_t offset);

/* A function that has a version for each processor, as by GCC's target_clones, has the address of a
 * stub. This is the offset of the function that chooses for the stub at `offset`, or 0. */
uint64_t functions_resolver_of_stub(Elf *elf, uint64_t offset);

#endif
