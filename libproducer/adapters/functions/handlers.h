/* Reads a function's table of exception handlers, in the form of the Itanium C++ ABI. */
#ifndef ADAPTERS_FUNCTIONS_HANDLERS_H
#define ADAPTERS_FUNCTIONS_HANDLERS_H

#include <stdbool.h>
#include <stdint.h>

struct landing {
    const uint8_t *table;
    uintptr_t function;  /* Its start. */
    uintptr_t thrown_at; /* A return address in it. */
    int handler;         /* The number of the type that is caught. */
};

/* Whether the try block that catches is around the call that returns to `site`. If an inlined
 * function began there, the exception has left it. False where the table does not tell. */
bool handlers_enclose(const void *site, const void *landing);

#endif
