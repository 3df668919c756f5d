/*
 * Names for code in ELF files. This is a library of its own, symbols.so, loaded on first use and
 * privately, so that elfutils and the compressors it needs never displace the program's own.
 */
#ifndef ADAPTERS_SYMBOLS_SYMBOLS_H
#define ADAPTERS_SYMBOLS_SYMBOLS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct symbols;

/* Offsets are addresses as the file has them. Any thread may call at any time; none waits. */
struct symbols_api {
    struct symbols *(*open)(const char *path); /* NULL on failure. It keeps no descriptor. */
    void (*close)(struct symbols *symbols);
    /* The function that holds the offset, demangled. Allocates nothing. */
    bool (*function)(const struct symbols *symbols, uint64_t offset, char *text, size_t capacity);
    bool (*line)(struct symbols *symbols, uint64_t offset, char *text, size_t capacity);
};

#define SYMBOLS_API corering_symbols
#define SYMBOLS_API_NAME "corering_symbols"

#endif
