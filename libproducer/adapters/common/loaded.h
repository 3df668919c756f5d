/*
 * Reads and changes the objects that the dynamic loader has mapped. Nothing here allocates, touches
 * dlerror() or calls a function that a sanitizer intercepts, so it works before anything has
 * started. The caller sees to it that the objects stay loaded.
 */
#ifndef ADAPTERS_COMMON_LOADED_H
#define ADAPTERS_COMMON_LOADED_H

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

/* The object that holds an address, or NULL. */
const struct link_map *loaded_holding(const void *address);

/* The object's own definition, or NULL. A null version stands for the default one. */
const ElfW(Sym) *
    loaded_symbol(const struct link_map *object, const char *symbol, const char *version);
void *loaded_address(const struct link_map *object, const char *symbol, const char *version);

/* The text of an entry of its dynamic section, such as DT_NEEDED. */
const char *loaded_string(const struct link_map *object, const ElfW(Dyn) * entry);

/* The first object from `first` on that defines the symbol, in the order of loading, or NULL. */
const struct link_map *loaded_defining(const struct link_map *first, const char *symbol,
                                       const char *version);

/* A word that the loader fills with a symbol's address. */
struct loaded_reference {
    const struct link_map *object;
    const char *symbol;
    void **word;
    bool is_call; /* Then it may be filled only when the first call is made. */
    unsigned index;
};

/* Stops when `visit` returns true, and returns whether it did. */
bool loaded_visit_references(const struct link_map *object,
                             bool (*visit)(const struct loaded_reference *reference));

/* The version that it asks for, or NULL. */
const char *loaded_version(const struct loaded_reference *reference);

/* Whether the object does without the symbol if nobody defines it. */
bool loaded_is_optional(const struct loaded_reference *reference);

/* The object's program headers. */
const ElfW(Phdr) * loaded_segments(const struct link_map *object, unsigned *count);

/* Stores to the object's data, also where the loader has made that read-only. */
void loaded_store(const struct link_map *object, void **word, void *value);

/* A sanitizer's strcmp() cannot be called while the sanitizer starts. */
static inline bool loaded_same_name(const char *one, const char *other)
{
    while (*one && *one == *other)
        one++, other++;
    return *one == *other;
}

/* Whether this code is part of that library. _DYNAMIC would not tell, since patchelf moves that
 * section and leaves the symbol behind. */
static inline bool loaded_is_own(const struct link_map *object)
{
    extern const char __ehdr_start[] __attribute__((visibility("hidden")));

    return object->l_addr == (uintptr_t)__ehdr_start;
}

/* The loader runs a library's ifunc resolvers before it has relocated this one. Until then, no
 * symbol of another object and no thread-local variable can be used. */
static inline bool loaded_is_relocated(void)
{
    static const void *const volatile own_address = (const void *)&own_address;

    return own_address == &own_address;
}

#endif
