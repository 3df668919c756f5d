/* Whole pages, mapped without libc and apart from what the program locks. They may change errno. */
#ifndef LIBPRODUCER_PAGES_H
#define LIBPRODUCER_PAGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PAGES_NOTED 32

/* The tracer's anonymous memory, as far as it fits, for memory_lock.c here and in the adapters. */
extern __attribute__((visibility("default"))) struct pages_range {
    uintptr_t start, end;
} corering_pages[PAGES_NOTED];

#pragma GCC visibility push(hidden)

/* Zeros, aligned to SHM_LARGEST_PAGE, which are never freed. NULL if there is no room. */
void *pages_allocate(size_t size);

void pages_note(const void *address, size_t size);

/* These replace what is at the address in one step, so other threads may be using it. */
bool pages_blank(void *address, size_t size);
bool pages_share(void *address, size_t size, int protection, int fd, size_t offset);

#pragma GCC visibility pop
#endif
