#include "libproducer/adapters/cuda/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libproducer/adapters/common/loaded.h"

/* CUDA 11.8 to 13. The records of a later release may be laid out differently. */
enum { OLDEST_VERSION = 18, FIRST_UNKNOWN_VERSION = 140000 };

struct cupti cupti;

void library_say(const char *format, ...)
{
    char text[512] = "--trace cuda: ";
    const size_t start = strlen(text);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text + start, sizeof text - start, format, arguments);
    va_end(arguments);
    cr_notice(text);
    dprintf(STDERR_FILENO, "corering: %s\n", text);
}

static int copy_if_cupti(struct dl_phdr_info *object, size_t size, void *path)
{
    const char *file = basename(object->dlpi_name);

    (void)size;
    /* Python's wheels rename a library to libcupti-HASH.so. */
    if (strncmp(file, "libcupti.", 9) == 0 || strncmp(file, "libcupti-", 9) == 0)
        snprintf(path, PATH_MAX, "%s", object->dlpi_name);
    return 0;
}

/* The last one, since a copy that was loaded after ours is the program's. */
static void *open_loaded(void)
{
    char path[PATH_MAX] = "";

    dl_iterate_phdr(copy_if_cupti, path);
    return *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

static void *function_in(void *library, const char *symbol)
{
    return library ? dlsym(library, symbol) : NULL;
}

/* The caller may have CUPTI linked into itself. After a tail call it is unknown. */
void *library_function(const char *symbol, const void *caller)
{
    const struct link_map *object = loaded_holding(caller);
    void *function = dlsym(RTLD_NEXT, symbol);

    if (!function && object && *object->l_name)
        function = function_in(dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD), symbol);
    return function ? function : function_in(open_loaded(), symbol);
}

static void *open_in(const char *root, const char *folder)
{
    static const char *const files[] = {"libcupti.so", "libcupti.so.13", "libcupti.so.12",
                                        "libcupti.so.11.8"};
    char path[PATH_MAX];
    void *library = NULL;

    for (size_t i = 0; !library && i < COUNT(files); i++) {
        if (snprintf(path, sizeof path, "%s%s%s", root, folder, files[i]) < PATH_MAX)
            library = dlopen(path, RTLD_LAZY);
    }
    return library;
}

/* The program's own comes first, so that the process has only one. */
static void *find(void)
{
    static const char *const folders[] = {"/extras/CUPTI/lib64/", "/lib64/", "/lib/"};
    const char *home = getenv("CUDA_HOME");
    void *library = open_loaded();

    library = library ? library : open_in("", "");
    for (size_t i = 0; !library && i < COUNT(folders); i++)
        library = open_in(home && *home ? home : "/usr/local/cuda", folders[i]);
    return library;
}

bool library_open(void)
{
    void *library = find();
    const char *missing = NULL;
    uint32_t version = 0;

    if (!library) {
        library_say("libcupti.so was not found, so the GPU is not traced. Add its folder to "
                    "LD_LIBRARY_PATH, or set CUDA_HOME");
        return false;
    }
#define LOOK_UP(name)                                                                              \
    cupti.name = dlsym(library, "cupti" #name);                                                    \
    missing = cupti.name ? missing : "cupti" #name;
    CUPTI_FUNCTIONS(LOOK_UP)
    if (!missing && cupti.GetVersion(&version) == CUPTI_SUCCESS && version >= OLDEST_VERSION &&
        version < FIRST_UNKNOWN_VERSION)
        return true;
    if (missing)
        library_say("this CUPTI lacks %s, so the GPU is not traced", missing);
    else
        library_say("this CUPTI has version %u, so the GPU is not traced. Those of CUDA 11.8 to 13 "
                    "are supported",
                    version);
    return false;
}
