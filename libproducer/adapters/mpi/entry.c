/*
 * The exported MPI symbols. Every argument of a traced call is an integer or a pointer, and passes
 * through here as one machine word, whatever type the library gives it.
 *
 * The PMPI_ names are exported too, because that is how the Fortran bindings reach C: so one set of
 * wrappers serves all languages, and sees handles and constants that MPI has already converted.
 */
#include "backend.h"
#include "libproducer/adapters/common/loader_error.h"
#include "library.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

_Static_assert(sizeof(uintptr_t) == 8, "an MPI_Offset must fit a word");

/* MPI_ERR_COUNT everywhere, and MPI_ERR_OTHER or MPI_ERR_INTERN, depending on the library. */
#define ERROR_COUNT 2
#define ERROR_OTHER 16

struct entry {
    void *_Atomic real;
    void *_Atomic wrapper;
    const char *real_symbol;
    const char *wrapper_symbol;
    void *stand_in; /* For a library without this call, or NULL. */
};

__thread struct mpi_thread corering_mpi_thread __attribute__((tls_model("initial-exec")));

/* For a program that found one of these symbols by probing, with no MPI behind it. */
static int fail(void)
{
    return ERROR_OTHER;
}

/* The linker provides these. */
extern struct entry *const __start_mpi_entries[] __attribute__((visibility("hidden")));
extern struct entry *const __stop_mpi_entries[] __attribute__((visibility("hidden")));

/* Threads that race here store the same values. */
static void resolve(struct entry *entry, void *scope, void *backend)
{
    void *real = library_function(scope, entry->real_symbol);

    if (real && backend)
        atomic_store_explicit(&entry->wrapper, dlsym(backend, entry->wrapper_symbol),
                              memory_order_relaxed);
    /* [resolved] Pairs with the load in enter(): whoever sees `real` sees the wrapper. */
    atomic_store_explicit(&entry->real, real ? real : entry->stand_in, memory_order_release);
}

/* All at the first call, so that no later one needs the loader's lock or its stack. */
static __attribute__((noinline)) void *resolve_all(struct entry *wanted)
{
    int saved_errno = errno;
    void *pending = loader_error_set_aside();
    void *scope = library_scope(wanted->real_symbol);

    if (!scope)
        scope = library_scope("MPI_Init");
    if (scope) {
        void *backend = library_backend(scope);

        for (struct entry *const *entry = __start_mpi_entries; entry < __stop_mpi_entries; entry++)
            if (!atomic_load(&(*entry)->real))
                resolve(*entry, scope, backend);
    }
    loader_error_put_back(pending);
    errno = saved_errno;
    return atomic_load(&wanted->real) ?: (void *)fail;
}

/* Returns the function to call. */
static inline void *enter(struct entry *entry, bool is_profiling_name)
{
    struct mpi_thread *thread = &corering_mpi_thread;
    /* [resolved] Pairs with the store in resolve(). */
    void *real = atomic_load_explicit(&entry->real, memory_order_acquire);

    if (!real)
        real = resolve_all(entry);

    void *wrapper = atomic_load_explicit(&entry->wrapper, memory_order_relaxed);
    if (!wrapper || (is_profiling_name ? thread->calls : thread->file_calls) > 0)
        return real;
    thread->real = real;
    return wrapper;
}

#define WORD_OR_VOID(first, ...) first
#define WORD_LIST(...) WORD_OR_VOID(__VA_OPT__(uintptr_t __VA_ARGS__, ) void, )
#define WORD(name) WORD_LIST(name)

#define ENTRY(function, symbol, parameters, stand_in)                                              \
    EXPORTED int function(EACH(WORD, parameters));                                                 \
    int function(EACH(WORD, parameters))                                                           \
    {                                                                                              \
        static struct entry entry = {NULL, NULL, #function, WRAPPER_PREFIX #symbol, stand_in};     \
        static struct entry *const listed __attribute__((section("mpi_entries"), used)) = &entry;  \
                                                                                                   \
        return ((__typeof__(function) *)enter(&entry, *#function == 'P'))(UNWRAP parameters);      \
    }

#define ROW(symbol, name, activity, parameters, ...)                                               \
    ENTRY(MPI_##symbol, symbol, parameters, NULL)                                                  \
    ENTRY(PMPI_##symbol, symbol, parameters, NULL)

static inline bool fits_int_form(const char *parameter, uintptr_t word)
{
    return !strstr(parameter, "count") || (intptr_t)word == (int)word;
}

#define FITS(name) (fits &= fits_int_form(#name, name))

/* A program that probes for a large-count form finds it here, so it must work with MPI 3 too. */
#define WIDE_ROW(symbol, name, activity, parameters, ...)                                          \
    static int narrow_##name(EACH(WORD, parameters))                                               \
    {                                                                                              \
        bool fits = true;                                                                          \
                                                                                                   \
        EACH(FITS, parameters);                                                                    \
        return fits ? MPI_##name(UNWRAP parameters) : ERROR_COUNT;                                 \
    }                                                                                              \
    ENTRY(MPI_##symbol, symbol, parameters, narrow_##name)                                         \
    ENTRY(PMPI_##symbol, symbol, parameters, narrow_##name)
#include "table.h"
