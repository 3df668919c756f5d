#include "collectord/drain/describe.h"

#include "collectord/segment/roster.h"
#include "shm-layout/clock.h"
#include "shm-layout/kinds.h"
#include "shm-layout/namespaces.h"
#include "shm-layout/table.h"

void describer_init(struct describer *describer, struct session *session)
{
    describer->session = session;
    pthread_mutex_init(&describer->learning, NULL);
    describer->pid_namespace = shm_pid_namespace();
}

void describer_forget(struct describer *describer)
{
    for (size_t i = 0; i < SHM_MAX_KINDS; i++) {
        atomic_store_explicit(&describer->knows_kind[i], false, memory_order_relaxed);
        bytes_free(&describer->stored_kinds[i]);
    }
}

static void store_kind(const struct shm_schema *schema, struct bytes *out)
{
    kind_put_name(out, schema->name.start, schema->name.length);
    for (const struct shm_field *field = schema->fields;
         field < schema->fields + schema->field_count; field++) {
        struct shm_span text;
        int64_t value;

        kind_put_field(out, field->name.start, field->name.length, field->type);
        for (const char *at = field->labels; at && shm_next_label(&at, &value, &text);)
            kind_put_label(out, value, text.start, text.length);
    }
}

static bool learn_kind(struct describer *describer, uint32_t id)
{
    struct bytes *stored = &describer->stored_kinds[id];
    char text[SHM_MAX_KIND_BYTES + 1];
    struct shm_schema schema;

    if (stored->size)
        return true;
    if (id < SHM_BUILTIN_KINDS)
        strcpy(text, shm_builtin_kinds[id]);
    else if (shm_table_copy_text(&describer->session->segment.kinds, id, text, sizeof text) < 0)
        return false;
    if (shm_parse_kind(text, &schema))
        return false;
    store_kind(&schema, stored);
    describer->kinds[id] = kind_outline(cursor_over(stored));
    /* [kind] Pairs with has_kind(). */
    atomic_store_explicit(&describer->knows_kind[id], true, memory_order_release);
    return true;
}

static bool has_kind(struct describer *describer, uint32_t id)
{
    if (id >= SHM_MAX_KINDS)
        return false;
    /* [kind] Pairs with learn_kind(). If relaxed, a worker could see half an outline. */
    if (atomic_load_explicit(&describer->knows_kind[id], memory_order_acquire))
        return true;
    pthread_mutex_lock(&describer->learning);
    const bool is_known = learn_kind(describer, id);
    pthread_mutex_unlock(&describer->learning);
    return is_known;
}

const struct kind_outline *describer_kind(struct describer *describer, uint32_t id)
{
    return has_kind(describer, id) ? &describer->kinds[id] : NULL;
}

static void describe_name(struct describer *describer, struct description *description)
{
    const struct shm_segment *segment = &describer->session->segment;
    struct definition *definition = &description->definition;
    const uint32_t id = definition->id;

    if (id == SHM_NO_NAME)
        return;
    if (!shm_copy_name(segment, id, &describer->name)) {
        session_note_damage(describer->session, "a name was overwritten");
        definition->text = "(damaged name)";
        return;
    }
    definition->text = describer->name.text;
    definition->activity = atomic_load(&segment->names.entries[id].activity);
    description->origin = naming_origin(segment, id, &describer->name, &describer->object);
}

static void describe_kind(struct describer *describer, struct definition *definition)
{
    uint32_t id = definition->id;

    if (!has_kind(describer, id)) {
        session_note_damage(describer->session, "a kind of event was overwritten");
        has_kind(describer, id = SHM_KIND_BEGIN);
    }
    definition->kind = cursor_over(&describer->stored_kinds[id]);
}

static void describe_launch(struct describer *describer, const struct shm_launch *launch,
                            struct description *description)
{
    struct shm_launch *copy = &describer->launch;

    description->scheduler_id =
        memcpy(copy->scheduler_id, launch->scheduler_id, sizeof copy->scheduler_id - 1);
    /* The process may have started under an earlier config. */
    if (describer->session->segment.header->settings.stores_arguments)
        description->arguments =
            memcpy(copy->arguments, launch->arguments, sizeof copy->arguments - 1);
}

static void describe_process(struct describer *describer, struct description *description)
{
    const struct shm_segment *segment = &describer->session->segment;
    struct definition *definition = &description->definition;
    const uint32_t slot = definition->id;

    *definition = (struct definition){DEFINES_PROCESS, slot, "collectord",
                                      .process = {.identity = segment->id, .rank = -1}};
    if (slot && slot < segment->process_capacity) {
        const struct shm_process *process = &segment->processes[slot];

        definition->text =
            memcpy(describer->command, process->command, sizeof describer->command - 1);
        definition->process.identity = process->id;
        definition->process.pid = SHM_ID_OF(process->state);
        definition->process.parent_pid = process->parent_pid;
        definition->process.rank = atomic_load(&process->rank);
        description->job = atomic_load(&process->job);
        describe_launch(describer, &process->launch, description);
        if (process->pid_namespace != describer->pid_namespace)
            description->pid_namespace = process->pid_namespace;
    }
}

/* A thread tells its name at its first event and at its exit, but is often named in between. */
static void refresh_kernel_name(struct describer *describer, uint32_t slot, uint32_t process_slot)
{
    const struct shm_segment *segment = &describer->session->segment;
    const struct shm_process *process = &segment->processes[process_slot];
    struct shm_thread *thread = &segment->threads[slot];
    const uint32_t now_s = shm_read_ns(CLOCK_MONOTONIC_COARSE) / 1000000000;
    char path[64], name[32];

    if (SHM_STATE_OF(atomic_load(&thread->state)) != SHM_LIVE || thread->named_by_program ||
        process->pid_namespace != describer->pid_namespace ||
        describer->name_read_at_s[slot] == now_s)
        return;
    describer->name_read_at_s[slot] = now_s;
    snprintf(path, sizeof path, "/proc/%d/task/%d/comm", SHM_ID_OF(process->state),
             SHM_ID_OF(thread->state));
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    size_t length = fread(name, 1, sizeof name, file);
    fclose(file);
    if (length && !thread->named_by_program) {
        name[length - 1] = '\0';
        memcpy(thread->name, name, length);
    }
}

static void describe_thread(struct describer *describer, struct definition *definition)
{
    const struct shm_segment *segment = &describer->session->segment;
    const uint32_t slot = definition->id;

    *definition = (struct definition){DEFINES_THREAD, slot, "collectord",
                                      .thread = {.identity = segment->id, .worker = -1}};
    if (slot && slot < segment->thread_capacity) {
        const struct shm_thread *thread = &segment->threads[slot];
        uint32_t process = SHM_GROUP_OF(atomic_load(&thread->state)) % segment->process_capacity;

        refresh_kernel_name(describer, slot, process);
        definition->text =
            memcpy(describer->thread_name, thread->name, sizeof describer->thread_name - 1);
        definition->thread.identity = roster_thread_identity(segment, slot);
        definition->thread.process = process;
        definition->thread.tid = SHM_ID_OF(thread->state);
        definition->thread.worker = atomic_load(&thread->worker);
    }
}

void describer_describe(struct describer *describer, struct description *description)
{
    const enum definition_type type = description->definition.type;

    if (type == DEFINES_THREAD)
        describe_thread(describer, &description->definition);
    else if (type == DEFINES_NAME)
        describe_name(describer, description);
    else if (type == DEFINES_KIND)
        describe_kind(describer, &description->definition);
    else
        describe_process(describer, description);
}
