#include "library.h"

#include <corering.h>
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* Words in a library's version text, and the backend for its binary interface. */
static const struct family {
    const char *words;
    const char *backend;
} families[] = {
    {"Open MPI", "openmpi"},
    {"MPICH", "mpich"},
    {"MVAPICH", "mpich"},
    {"Intel(R) MPI", "mpich"},
};

static Dl_info object_of(const void *address)
{
    Dl_info object = {.dli_fname = ""};

    dladdr(address, &object);
    return object;
}

struct search {
    unsigned skip;
    char path[PATH_MAX];
};

static int copy_path(struct dl_phdr_info *object, size_t size, void *context)
{
    struct search *search = context;

    (void)size;
    if (search->skip-- > 0)
        return 0;
    snprintf(search->path, sizeof search->path, "%s", object->dlpi_name);
    return 1;
}

static void *foreign_function(void *scope, const char *symbol)
{
    void *function = dlsym(scope, symbol);

    return function && object_of(function).dli_fbase != object_of(families).dli_fbase ? function
                                                                                      : NULL;
}

/* For an MPI that came with dlopen(RTLD_LOCAL). The object that has the symbol stays loaded. */
static __attribute__((noinline)) void *find_private_scope(const char *symbol)
{
    for (unsigned position = 1;; position++) {
        struct search search = {.skip = position};

        /* dlopen must not be called from the callback, which holds a lock of the loader. */
        if (!dl_iterate_phdr(copy_path, &search))
            return NULL;

        void *object = dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD);
        if (!object)
            continue;
        if (foreign_function(object, symbol))
            return object;
        dlclose(object);
    }
}

void *library_scope(const char *symbol)
{
    return dlsym(RTLD_NEXT, symbol) ? RTLD_NEXT : find_private_scope(symbol);
}

void *library_function(void *scope, const char *symbol)
{
    void *function = dlsym(RTLD_NEXT, symbol);

    return function || scope == RTLD_NEXT ? function : foreign_function(scope, symbol);
}

static void decline(const char *library, const char *reason)
{
    static _Atomic bool told;
    char text[CR_MAX_TEXT_BYTES];

    if (atomic_exchange(&told, true))
        return;
    snprintf(text, sizeof text, "mpi: calls into %.200s are not traced: %.1500s", library, reason);
    cr_notice(text);
}

static const char *backend_for(const char *version, const char *library)
{
    /* The standard ABI of MPI 5 differs from that of the implementation behind it. */
    if (strstr(library, "libmpi_abi"))
        return NULL;
    for (size_t i = 0; i < sizeof families / sizeof *families; i++)
        if (strstr(version, families[i].words))
            return families[i].backend;
    return NULL;
}

void *library_backend(void *scope)
{
    static char version[1 << 16]; /* Far above any MPI_MAX_LIBRARY_VERSION_STRING. */
    int (*get_version)(char *, int *) = library_function(scope, "PMPI_Get_library_version");
    int length;

    if (!cr_attached())
        return NULL;
    if (!get_version || get_version(version, &length) != 0) {
        decline("MPI", "it has no profiling interface of MPI 3 or later");
        return NULL;
    }

    const char *library = object_of(get_version).dli_fname;
    const char *name = backend_for(version, library);
    if (!name) {
        decline(library, "it has the binary interface of neither Open MPI nor MPICH");
        return NULL;
    }

    const char *self = object_of(families).dli_fname;
    const char *slash = strrchr(self, '/');
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*smpi/%s.so", slash ? (int)(slash + 1 - self) : 0, self, name);

    /* A backend names no MPI library, lest it load a second one. It binds to the program's. */
    dlopen(library, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
    void *backend = dlopen(path, RTLD_NOW);
    if (!backend) {
        char reason[1024];

        snprintf(reason, sizeof reason, "build corering against this MPI (%s)", dlerror());
        decline(library, reason);
    }
    return backend;
}
