/* Finds a function that is linked into the program, and that the dynamic loader does not know. */
#ifndef ADAPTERS_KOKKOS_EXECUTABLE_H
#define ADAPTERS_KOKKOS_EXECUTABLE_H

/* NULL if there is none, or the program is stripped. */
void *executable_function(const char *symbol);

#endif
