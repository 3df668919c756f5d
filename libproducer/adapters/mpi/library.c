#include "library.h"

#include <corering.h>
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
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

static void *backend;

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

/* For an MPI that came with dlopen(RTLD_LOCAL). The object that has the symbol stays loaded. */
static void *find_in_private_scopes(const char *symbol)
{
    for (unsigned position = 1;; position++) {
        struct search search = {.skip = position};

        /* dlopen must not be called from the callback, which holds a lock of the loader. */
        if (!dl_iterate_phdr(copy_path, &search))
            return NULL;

        void *object = dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD);
        if (!object)
            continue;
        void *function = dlsym(object, symbol);
        if (function && object_of(function).dli_fbase != object_of(&backend).dli_fbase)
            return function;
        dlclose(object);
    }
}

void *library_function(const char *symbol)
{
    void *function = dlsym(RTLD_NEXT, symbol);

    if (!function) {
        function = find_in_private_scopes(symbol);
        dlerror();
    }
    return function;
}

static void decline(const char *library, const char *reason)
{
    char text[CR_MAX_TEXT_BYTES];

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

static void load_backend(void)
{
    static char version[1 << 16]; /* Far above any MPI_MAX_LIBRARY_VERSION_STRING. */
    int (*get_version)(char *, int *) = library_function("PMPI_Get_library_version");
    int length;

    if (!get_version || get_version(version, &length) != 0) {
        decline("MPI", "it has no profiling interface of MPI 3 or later");
        return;
    }

    const char *library = object_of(get_version).dli_fname;
    const char *name = backend_for(version, library);
    if (!name) {
        decline(library, "it has the binary interface of neither Open MPI nor MPICH");
        return;
    }

    const char *self = object_of(&backend).dli_fname;
    const char *slash = strrchr(self, '/');
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*smpi/%s.so", slash ? (int)(slash + 1 - self) : 0, self, name);

    /* A backend names no MPI library, lest it load a second one. It binds to the program's. */
    dlopen(library, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
    backend = dlopen(path, RTLD_NOW);
    if (!backend) {
        char reason[1024];

        snprintf(reason, sizeof reason, "build corering against this MPI (%s)", dlerror());
        decline(library, reason);
    }
}

static void load_backend_if_traced(void)
{
    if (cr_attached())
        load_backend();
}

void *library_wrapper(const char *symbol)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load_backend_if_traced);
    void *wrapper = backend ? dlsym(backend, symbol) : NULL;
    if (backend && !wrapper)
        dlerror();
    return wrapper;
}
