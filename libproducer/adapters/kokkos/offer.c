/*
 * --trace kokkos: names our tool when Kokkos asks the environment for one. No setting of the real
 * variables would do. Kokkos before 3.7 reads only the old one. Later releases warn about that one,
 * and abort if a job script then sets the new one to a tool of the user's.
 */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "libproducer/adapters/common/adapter.h"
#include "libproducer/adapters/common/loaded.h"
#include "libproducer/adapters/kokkos/executable.h"

#define OLD_VARIABLE "KOKKOS_PROFILE_LIBRARY"
#define NEW_VARIABLE "KOKKOS_TOOLS_LIBS"
#define TOOL_OPTION "--kokkos-tools-lib"
#define TOOL_FILE "kokkos-tool.so"

/* The handle of the tool that the user has named, or NULL. tool.c looks it up. */
EXPORT void *corering_kokkos_users_tool;

static bool has_tool_option;
static char tool_path[PATH_MAX];

__attribute__((constructor)) static void read_options(int count, char **words)
{
    for (int i = 1; i < count; i++)
        has_tool_option |= words[i] && strncmp(words[i], TOOL_OPTION, strlen(TOOL_OPTION)) == 0;
}

static const struct link_map *own_object(void)
{
    const struct link_map *object = _r_debug.r_map;

    while (object && !loaded_is_own(object))
        object = object->l_next;
    return object;
}

/* Without dlsym(), since allocators and sanitizers call getenv() while they start. */
static char *real_value(const char *variable)
{
    static char *(*_Atomic next)(const char *);
    char *(*function)(const char *) = atomic_load_explicit(&next, memory_order_relaxed);

    if (!function) {
        const struct link_map *own = own_object();

        function = loaded_address(loaded_defining(own ? own->l_next : NULL, "getenv", NULL),
                                  "getenv", NULL);
        atomic_store_explicit(&next, function, memory_order_relaxed);
    }
    return function ? function(variable) : NULL;
}

/* Whether `text` is among the constants that `literal` is one of. That tells who asks, even where
 * Kokkos is linked statically and has no symbols. */
static bool lies_beside(const char *literal, const char *text)
{
    const struct link_map *object = loaded_holding(literal);
    unsigned count = 0;
    const ElfW(Phdr) *segments = object ? loaded_segments(object, &count) : NULL;

    for (unsigned i = 0; i < count; i++) {
        const uintptr_t start = object->l_addr + segments[i].p_vaddr;

        if (segments[i].p_type == PT_LOAD && (uintptr_t)literal - start < segments[i].p_filesz)
            return memmem((const void *)start, segments[i].p_filesz, text, strlen(text) + 1);
    }
    return false;
}

static bool give_way(const char *reason)
{
    adapter_notice("Kokkos is not traced: %s", reason);
    return false;
}

/* Kokkos too loads only the first of a list. That one finds the others itself. */
static bool load_users_tool(const char *list)
{
    if (!list || !*list)
        return true;
    snprintf(tool_path, sizeof tool_path, "%.*s", (int)strcspn(list, ";"), list);
    corering_kokkos_users_tool = dlopen(tool_path, RTLD_NOW | RTLD_GLOBAL);
    return corering_kokkos_users_tool;
}

/* Kokkos complains of a tool that it cannot load, so we try first. */
static bool load_own_tool(void)
{
    const char *own = own_object()->l_name, *slash = strrchr(own, '/');

    snprintf(tool_path, sizeof tool_path, "%.*s" TOOL_FILE, slash ? (int)(slash + 1 - own) : 0,
             own);
    return !strchr(tool_path, ';') && dlopen(tool_path, RTLD_NOW);
}

/* Loading a tool would replace the callbacks that the program has set itself. */
static bool has_callbacks(const struct link_map *kokkos)
{
    const char *symbol = "_ZN6Kokkos5Tools20profileLibraryLoadedEv";
    bool (*has_any)(void) = loaded_address(kokkos, symbol, NULL);

    if (!has_any && kokkos == _r_debug.r_map)
        has_any = executable_function(symbol);
    return has_any && has_any();
}

static bool load_tools(const char *literal, const char *users_list)
{
    if (lies_beside(literal, "KokkosP: Library Loaded: "))
        return give_way("this Kokkos would announce a tool in the program's output");
    if (lies_beside(literal, "' ignored because kokkos-tools is disabled."))
        return give_way("this Kokkos was built without Kokkos_ENABLE_LIBDL");
    if (has_callbacks(loaded_holding(literal)))
        return give_way("the program has set the callbacks of another tool");
    if (has_tool_option)
        return give_way("its command line names another tool; name that in " NEW_VARIABLE
                        ", or before Kokkos 3.7 in " OLD_VARIABLE ", to have both");
    if (!load_users_tool(users_list))
        return give_way("the other tool that the environment names cannot be loaded");
    return load_own_tool() || give_way(TOOL_FILE " cannot be loaded");
}

/* Kokkos starts on one thread. */
static __attribute__((noinline)) bool offers_tool(const char *variable)
{
    static enum { UNTRIED, GIVEN_WAY, LOADED } state;

    if (!lies_beside(variable, "KOKKOS_NUM_THREADS"))
        return false;

    const bool knows_new = lies_beside(variable, NEW_VARIABLE);
    const char *old = real_value(OLD_VARIABLE), *new = knows_new ? real_value(NEW_VARIABLE) : NULL;

    if (state == UNTRIED) {
        state = GIVEN_WAY;
        if (load_tools(variable, new ? new : old))
            state = LOADED;
        else
            dlerror(); /* Or the program would find our failure there. */
    }
    return state == LOADED && (old || !knows_new || strcmp(variable, NEW_VARIABLE) == 0);
}

DEFINE_AS(char *, getenv, (const char *variable))
{
    /* There is no environment yet at that time. */
    if (!loaded_is_relocated())
        return NULL;
    if (loaded_same_name(variable, OLD_VARIABLE) || loaded_same_name(variable, NEW_VARIABLE)) {
        struct adapter_work work = adapter_work_begin();
        bool is_offered = offers_tool(variable);

        adapter_work_end(work);
        if (is_offered)
            return tool_path;
    }
    return real_value(variable);
}
