#include "libproducer/adapters/common/code.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libproducer/adapters/symbols/symbols.h"

#define MAX_OBJECTS 1024

/* Two threads may each read the symbols of one object: that is better than one of them waiting. */
static struct object {
    _Atomic bool taken;
    struct link_map *_Atomic map; /* Set last. */
    const void *_Atomic inside;
    struct symbols *symbols;
} objects[MAX_OBJECTS];

struct code_name code_names[1u << CODE_NAME_BITS];
_Atomic unsigned code_generation;

struct link_map *code_object(const void *address)
{
#if __GLIBC_PREREQ(2, 35)
    struct dl_find_object found;

    return _dl_find_object((void *)address, &found) == 0 ? found.dlfo_link_map : NULL;
#else
    Dl_info info;
    void *map;

    return dladdr1(address, &info, &map, RTLD_DL_LINKMAP) ? map : NULL;
#endif
}

const char *code_path(const struct link_map *object)
{
    return !object ? "" : *object->l_name ? object->l_name : program_invocation_name;
}

static const struct symbols_api *load_symbols_api(void)
{
    const char *own_path = code_object(&code_generation)->l_name;
    const char *slash = strrchr(own_path, '/');
    char *path;

    if (asprintf(&path, "%.*ssymbols.so", slash ? (int)(slash + 1 - own_path) : 0, own_path) < 0)
        return NULL;

    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);

    free(path);
    if (library)
        return dlsym(library, SYMBOLS_API_NAME);

    char notice[CR_MAX_TEXT_BYTES];

    snprintf(notice, sizeof notice, "functions are shown as addresses: %s", dlerror());
    cr_notice(notice);
    return NULL;
}

static const struct symbols_api *symbols_api(void)
{
    static const struct symbols_api *_Atomic api;
    static _Atomic bool missing;

    if (!api && !missing) {
        const struct symbols_api *loaded = load_symbols_api();

        if (loaded)
            api = loaded;
        else
            missing = true;
    }
    return api;
}

/* The path by which an object was loaded may be relative to a folder that the program has left. */
static struct symbols *open_mapped_file(const struct symbols_api *api, const void *address)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    struct symbols *symbols = NULL;
    char *line = NULL;
    size_t capacity = 0;

    while (maps && getline(&line, &capacity, maps) > 0) {
        char *rest, *path = strchr(line, '/');
        uintptr_t start = strtoull(line, &rest, 16), stop = strtoull(rest + 1, NULL, 16);

        if (path && start <= (uintptr_t)address && (uintptr_t)address < stop) {
            path[strcspn(path, "\n")] = '\0';
            symbols = api->open(path);
            break;
        }
    }
    free(line);
    if (maps)
        fclose(maps);
    return symbols;
}

static struct symbols *open_object(const struct symbols_api *api, const struct link_map *map,
                                   const void *address)
{
    if (map->l_name[0] == '/')
        return api->open(map->l_name);

    struct symbols *symbols = open_mapped_file(api, address);

    return symbols || *map->l_name ? symbols : api->open("/proc/self/exe");
}

static struct symbols *symbols_of(struct link_map *map, const void *address)
{
    const struct symbols_api *api = map ? symbols_api() : NULL;

    for (struct object *object = objects; api && object < objects + MAX_OBJECTS; object++) {
        /* [object] Pairs with the store below: the symbols are complete. */
        if (atomic_load_explicit(&object->map, memory_order_acquire) == map)
            return object->symbols;
    }
    for (struct object *object = objects; api && object < objects + MAX_OBJECTS; object++) {
        if (atomic_exchange(&object->taken, true))
            continue;
        object->inside = address;
        object->symbols = open_object(api, map, address);
        /* [object] Pairs with the load above. */
        atomic_store_explicit(&object->map, map, memory_order_release);
        return object->symbols;
    }
    return NULL;
}

bool code_function(const void *address, char *text, size_t capacity)
{
    struct link_map *map = code_object(address);
    struct symbols *symbols = symbols_of(map, address);

    return symbols &&
           symbols_api()->function(symbols, (uintptr_t)address - map->l_addr, text, capacity);
}

void code_offset(const void *address, char *text, size_t capacity)
{
    const struct link_map *map = code_object(address);

    snprintf(text, capacity, "%s+%#" PRIxPTR, basename(code_path(map)),
             (uintptr_t)address - (map ? map->l_addr : 0));
}

void code_line(const void *address, char *text, size_t capacity)
{
    struct link_map *map = code_object(address);
    struct symbols *symbols = symbols_of(map, address);

    if (!symbols || !symbols_api()->line(symbols, (uintptr_t)address - map->l_addr, text, capacity))
        code_offset(address, text, capacity);
}

void code_remember(uintptr_t key, cr_name name)
{
    for (unsigned probe = 0; probe < CODE_MAX_PROBES; probe++) {
        struct code_name *slot = code_slot(key, probe);
        uintptr_t found = 0;

        if (atomic_compare_exchange_strong(&slot->key, &found, key) || found == key) {
            /* [code name] Pairs with the load in code_recall(). */
            atomic_store_explicit(&slot->name, name, memory_order_release);
            return;
        }
    }
}

static void forget_names_of_unloaded(void)
{
    for (struct code_name *slot = code_names; slot < code_names + COUNT(code_names); slot++) {
        uintptr_t address = atomic_load_explicit(&slot->key, memory_order_relaxed) << 8 >> 8;

        if (address && !code_object((void *)address))
            slot->name = NULL;
    }
}

/* Returns whether there were any. */
static bool close_unloaded_objects(void)
{
    bool any = false;

    for (struct object *object = objects; object < objects + MAX_OBJECTS; object++) {
        struct link_map *map = object->map;

        if (!map || code_object(object->inside) == map ||
            !atomic_compare_exchange_strong(&object->map, &map, NULL))
            continue;
        if (object->symbols)
            symbols_api()->close(object->symbols);
        object->taken = false;
        any = true;
    }
    return any;
}

/* The next library may be loaded at the same addresses. */
WRAPPER(int, dlclose, (void *library))
{
    int result = NEXT(dlclose)(library);
    struct adapter_work work = adapter_work_begin();

    if (close_unloaded_objects())
        forget_names_of_unloaded();
    code_generation++;
    adapter_work_end(work);
    return result;
}

void code_close_quietly(void *library)
{
    NEXT(dlclose)(library);
}
