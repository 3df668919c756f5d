/*
 * The library that Kokkos loads as its tool. Kokkos takes only one, so this passes every call on to
 * the user's own. It is not preloaded, where its functions would hide those of that tool.
 */
#include <dlfcn.h>
#include <string.h>

#include "libproducer/adapters/common/adapter.h"

enum { MAX_NESTING = 256, MAX_NAME_BYTES = 4096 };

struct space {
    char name[64];
};

/* The start of Kokkos_Tools_ToolSettings. */
struct settings {
    bool requires_global_fencing;
};

/* ---- The user's tool ---- */

static void *users_tool;

__attribute__((constructor)) static void find_users_tool(void)
{
    void *const *handle = (void *const *)dlsym(RTLD_DEFAULT, "corering_kokkos_users_tool");

    users_tool = handle ? *handle : NULL;
}

static void *users_function(const char *symbol)
{
    return users_tool ? dlsym(users_tool, symbol) : NULL;
}

/* Defines kokkosp_NAME. Kokkos finds that with dlsym(), which runs the resolver. */
#define RESOLVED(name, result)                                                                     \
    static __attribute__((used)) void (*resolve_##name(void))(void)                                \
    {                                                                                              \
        return (void (*)(void))(result);                                                           \
    }                                                                                              \
    EXPORT void kokkosp_##name(void) __attribute__((ifunc("resolve_" #name)))

/* Kokkos gets the user's function itself, and none if there is none. */
#define LEFT_TO_USER(name) RESOLVED(name, users_function("kokkosp_" #name))

#define CALLBACK(name, parameters)                                                                 \
    static void on_##name parameters;                                                              \
    static __typeof__(&on_##name) users_##name;                                                    \
    RESOLVED(name, (users_##name = users_function("kokkosp_" #name), on_##name));                  \
    static void on_##name parameters

#define PASS_ON(name, ...) (users_##name ? users_##name(__VA_ARGS__) : (void)0)

LEFT_TO_USER(init_library);
LEFT_TO_USER(finalize_library);
LEFT_TO_USER(parse_args);
LEFT_TO_USER(print_help);
LEFT_TO_USER(declare_metadata);
LEFT_TO_USER(provide_tool_programming_interface);
LEFT_TO_USER(create_profile_section);
LEFT_TO_USER(start_profile_section);
LEFT_TO_USER(stop_profile_section);
LEFT_TO_USER(destroy_profile_section);
LEFT_TO_USER(dual_view_sync);
LEFT_TO_USER(dual_view_modify);
LEFT_TO_USER(declare_input_type);
LEFT_TO_USER(declare_output_type);
LEFT_TO_USER(request_values);
LEFT_TO_USER(begin_context);
LEFT_TO_USER(end_context);
LEFT_TO_USER(declare_optimization_goal);

/* By default Kokkos fences around every loop for a tool's sake. Only the user's may ask for that.
 */
CALLBACK(request_tool_settings, (uint32_t count, struct settings *settings))
{
    if (!users_tool)
        settings->requires_global_fencing = false;
    PASS_ON(request_tool_settings, count, settings);
}

/* ---- Names and spans ---- */

/* An end does not say what it ends, and the id that could is for the user's tool to set. A loop
 * that an exception leaves has no end, so the oldest entries are written over. */
struct open_spans {
    unsigned depth;
    cr_name names[MAX_NESTING];
};

static __thread struct open_spans regions, calls;
static cr_kind copy_kind, memory_kind;

__attribute__((constructor)) static void define_kinds(void)
{
    copy_kind = cr_define(CR_SHAPE_BEGIN, "bytes:uint from_space:text to_space:text");
    memory_kind = cr_define(CR_SHAPE_MARK, "bytes:uint address:address space:text");
}

static cr_name name_of(const char *const *parts)
{
    char text[MAX_NAME_BYTES + 1], *end = text;

    for (; *parts; parts++)
        end = mempcpy(end, *parts, strnlen(*parts, text + MAX_NAME_BYTES - end));
    *end = '\0';
    return cr_intern(text);
}

#define NAME_OF(...) name_of((const char *[]){"kokkos ", __VA_ARGS__, NULL})

static cr_name push(struct open_spans *spans, cr_name name)
{
    return spans->names[spans->depth++ % MAX_NESTING] = name;
}

static void end_innermost(struct open_spans *spans)
{
    if (spans->depth)
        cr_end(spans->names[--spans->depth % MAX_NESTING]);
}

/* The time that the user's tool takes stays outside our spans. */
#define LOOP_OR_FENCE(call, activity)                                                              \
    CALLBACK(begin_##call, (const char *label, uint32_t device, uint64_t *id))                     \
    {                                                                                              \
        PASS_ON(begin_##call, label, device, id);                                                  \
        cr_begin(push(&calls, cr_classify(NAME_OF(#call " ", label), activity)));                  \
    }                                                                                              \
    CALLBACK(end_##call, (uint64_t id))                                                            \
    {                                                                                              \
        end_innermost(&calls);                                                                     \
        PASS_ON(end_##call, id);                                                                   \
    }

LOOP_OR_FENCE(parallel_for, CR_UNCLASSIFIED)
LOOP_OR_FENCE(parallel_reduce, CR_UNCLASSIFIED)
LOOP_OR_FENCE(parallel_scan, CR_UNCLASSIFIED)
LOOP_OR_FENCE(fence, CR_WAITING)

CALLBACK(push_profile_region, (const char *label))
{
    PASS_ON(push_profile_region, label);
    cr_begin(push(&regions, NAME_OF("region ", label)));
}

CALLBACK(pop_profile_region, (void))
{
    end_innermost(&regions);
    if (users_pop_profile_region)
        users_pop_profile_region();
}

/* A space's name need not end in a zero. */
static const char *text_of(struct space *space)
{
    space->name[sizeof space->name - 1] = '\0';
    return space->name;
}

CALLBACK(begin_deep_copy,
         (struct space to_space, const char *to_label, const void *to, struct space from_space,
          const char *from_label, const void *from, uint64_t bytes))
{
    PASS_ON(begin_deep_copy, to_space, to_label, to, from_space, from_label, from, bytes);
    cr_emit(copy_kind, push(&calls, NAME_OF("deep_copy ", from_label, " to ", to_label)),
            (cr_arg[]){{.u = bytes}, {.text = text_of(&from_space)}, {.text = text_of(&to_space)}},
            3);
}

CALLBACK(end_deep_copy, (void))
{
    end_innermost(&calls);
    if (users_end_deep_copy)
        users_end_deep_copy();
}

/* ---- Marks ---- */

#define MEMORY_EVENT(call)                                                                         \
    CALLBACK(call##_data,                                                                          \
             (struct space space, const char *label, const void *address, uint64_t bytes))         \
    {                                                                                              \
        PASS_ON(call##_data, space, label, address, bytes);                                        \
        cr_emit(memory_kind, NAME_OF(#call " ", label),                                            \
                (cr_arg[]){{.u = bytes}, {.u = (uintptr_t)address}, {.text = text_of(&space)}},    \
                3);                                                                                \
    }

MEMORY_EVENT(allocate)
MEMORY_EVENT(deallocate)

CALLBACK(profile_event, (const char *label))
{
    PASS_ON(profile_event, label);
    cr_mark(NAME_OF("event ", label));
}
