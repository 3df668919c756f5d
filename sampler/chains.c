#include "sampler/chains.h"

#include <errno.h>
#include <xxhash.h>

enum { MAX_DEPTH = 1024, MAX_FRAMES = 1 << 16, MAX_STACKS = 1 << 18, MAX_SITES = 1 << 17 };

/* All that we know about one instruction of an object. */
struct site {
    struct unwind_rule *rule;
    uint32_t generation;              /* The ids below are void unless it is the current one. */
    uint32_t last_parent, last_stack; /* Most calls are reached in the same way every time. */
    uint32_t frame_count, *frames;
};

struct step {
    struct object *object; /* NULL for generated code. */
    struct site *site;
    uint64_t offset;
};

static void free_site(void *value)
{
    struct site *site = value;

    free(site->rule);
    g_free(site->frames);
    g_free(site);
}

/* Keys are 64-bit numbers, of which GLib's own hash would drop the upper half. */
static guint hash_number(const void *key)
{
    return (uintptr_t)key * 0x9e3779b97f4a7c15 >> 32;
}

void chains_init(struct chains *chains, struct tasks *tasks, struct objects *objects)
{
    *chains = (struct chains){.tasks = tasks,
                              .objects = objects,
                              .frame_ids = g_hash_table_new(hash_number, NULL),
                              .stack_ids = g_hash_table_new(hash_number, NULL),
                              .generation = 1,
                              .frame_pointer = rule_for_frame_pointer()};
}

void chains_free(struct chains *chains)
{
    g_hash_table_destroy(chains->frame_ids);
    g_hash_table_destroy(chains->stack_ids);
    free(chains->frame_pointer);
}

void chains_forget(struct chains *chains)
{
    g_hash_table_remove_all(chains->frame_ids);
    g_hash_table_remove_all(chains->stack_ids);
    chains->generation++;
    chains->tasks->sink->forget(chains->tasks->sink->context);
}

static void forget_sites(void *key, void *object, void *unused)
{
    (void)key, (void)unused;
    g_clear_pointer(&((struct object *)object)->sites, g_hash_table_destroy);
}

static void make_room(struct chains *chains)
{
    if (g_hash_table_size(chains->frame_ids) >= MAX_FRAMES ||
        g_hash_table_size(chains->stack_ids) >= MAX_STACKS)
        chains_forget(chains);
    if (chains->site_count >= MAX_SITES) {
        g_hash_table_foreach(chains->objects->by_key, forget_sites, NULL);
        chains->site_count = 0;
    }
}

/* Returns whether the id is new. */
static bool intern(GHashTable *ids, uint64_t key, uint32_t *id)
{
    *id = GPOINTER_TO_UINT(g_hash_table_lookup(ids, (void *)key));
    if (*id)
        return false;
    *id = g_hash_table_size(ids) + 1;
    return g_hash_table_insert(ids, (void *)key, GUINT_TO_POINTER(*id));
}

static uint32_t frame_id(struct chains *chains, const struct sink_frame *frame)
{
    const struct sink *sink = chains->tasks->sink;
    const char *const texts[] = {frame->function, frame->object, frame->file};
    uint64_t hash = (uint64_t)frame->line << 8 | frame->kind;
    uint32_t id;

    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        hash = XXH3_64bits_withSeed(texts[i], strlen(texts[i]), hash);
    if (intern(chains->frame_ids, hash, &id))
        sink->frame(sink->context, id, frame);
    return id;
}

static uint32_t stack_id(struct chains *chains, uint32_t parent, uint32_t frame)
{
    const struct sink *sink = chains->tasks->sink;
    uint32_t id;

    if (intern(chains->stack_ids, (uint64_t)parent << 32 | frame, &id))
        sink->stack(sink->context, id, parent, frame);
    return id;
}

static uint32_t push_name(struct chains *chains, uint32_t parent, enum sink_frame_kind kind,
                          const char *name, const char *object)
{
    return stack_id(chains, parent,
                    frame_id(chains, &(struct sink_frame){kind, name, object, "", 0}));
}

static void report_unreadable(struct chains *chains, struct object *object)
{
    const int error = code_error(object->code);

    if (!error || object->was_reported)
        return;
    object->was_reported = true;
    tasks_notice(chains->tasks, "code in %s has no names or callers: %s", object->path,
                 error == ESTALE    ? "the file has been replaced"
                 : error == ENOEXEC ? "the file is damaged"
                                    : g_strerror(error));
}

static void name_site(struct chains *chains, const struct step *step)
{
    struct code_frame frames[CODE_MAX_FRAMES];
    struct site *site = step->site;

    if (site->rule && site->rule->is_signal) {
        frames[0] = (struct code_frame){.function = "[signal]"};
        site->frame_count = 1;
    } else {
        site->frame_count = code_frames(step->object->code, step->offset, frames);
    }
    site->frames = g_renew(uint32_t, site->frames, site->frame_count);
    for (size_t i = 0; i < site->frame_count; i++)
        site->frames[i] = frame_id(
            chains, &(struct sink_frame){i ? SINK_INLINED : SINK_FUNCTION, frames[i].function,
                                         step->object->path, frames[i].file ?: "", frames[i].line});
    site->generation = chains->generation;
    site->last_stack = 0;
    report_unreadable(chains, step->object);
}

static uint32_t push_site(struct chains *chains, uint32_t parent, const struct step *step)
{
    struct site *site = step->site;

    if (site->generation != chains->generation)
        name_site(chains, step);
    if (!site->last_stack || site->last_parent != parent) {
        site->last_stack = site->last_parent = parent;
        for (size_t i = 0; i < site->frame_count; i++)
            site->last_stack = stack_id(chains, site->last_stack, site->frames[i]);
    }
    return site->last_stack;
}

static struct site *find_site(struct chains *chains, struct object *object, uint64_t offset)
{
    if (!object->sites)
        object->sites = g_hash_table_new_full(NULL, NULL, NULL, free_site);
    struct site *site = g_hash_table_lookup(object->sites, (void *)offset);
    if (site)
        return site;
    site = g_new0(struct site, 1);
    site->rule = code_rule(object->code, offset);
    g_hash_table_insert(object->sites, (void *)offset, site);
    chains->site_count++;
    return site;
}

/* Fills `steps` from the innermost outwards, and returns their number. */
static size_t walk(struct chains *chains, const struct process *process, struct unwinder *unwinder,
                   struct step steps[MAX_DEPTH], enum unwind_result *end)
{
    const struct object *runtime = NULL;
    const struct range *range = NULL;
    size_t depth = 0;

    for (*end = UNWIND_CALLER; *end == UNWIND_CALLER && depth < MAX_DEPTH;) {
        const uint64_t address = unwind_address(unwinder);

        if (!range || address < range->start || address >= range->end)
            range = ranges_find(process->ranges, address);
        if (!range)
            break;
        struct step *step = &steps[depth++];
        *step = (struct step){(struct object *)range->owner, NULL, address - range->bias};
        if (step->object)
            step->site = find_site(chains, step->object, step->offset);
        const struct unwind_rule *rule = step->site ? step->site->rule : NULL;
        /* A runtime's stubs may lack rules, but keep frames as its generated code does. */
        if (step->object && depth > 1 && !step[-1].object)
            runtime = step->object;
        if (!rule && (!step->object || step->object == runtime))
            rule = chains->frame_pointer;
        *end = rule ? unwind_step(unwinder, rule) : UNWIND_FAILED;
    }
    return depth;
}

uint32_t chains_unwind(struct chains *chains, struct process *process, struct unwinder *unwinder,
                       enum unwind_result *end)
{
    struct step steps[MAX_DEPTH];
    uint32_t stack = 0;

    make_room(chains);
    if (process->needs_maps)
        objects_map_all(chains->objects, process->ranges, process->facts.pid);
    process->needs_maps = false;

    size_t depth = walk(chains, process, unwinder, steps, end);
    if (*end != UNWIND_OUTERMOST)
        stack = push_name(chains, 0, SINK_CUT, "[cut]", "");
    if (!depth)
        return push_name(chains, stack, SINK_FUNCTION, "[unknown]", "");
    while (depth--) {
        const struct step *step = &steps[depth];

        if (step->site) {
            stack = push_site(chains, stack, step);
        } else {
            const char *name =
                jit_name(&process->jit, &process->facts, chains->tasks->now, step->offset);

            stack = push_name(chains, stack, SINK_FUNCTION, name ?: "[generated code]", "[jit]");
        }
    }
    return stack;
}

uint32_t chains_kernel(struct chains *chains)
{
    return push_name(chains, 0, SINK_KERNEL, "[kernel]", "");
}
