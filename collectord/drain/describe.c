#include "collectord/drain/describe.h"

#include "collectord/segment/naming.h"
#include "libtrace/format/kinds.h"
#include "shm-layout/clock.h"
#include "shm-layout/kinds.h"
#include "shm-layout/namespaces.h"
#include "shm-layout/table.h"

void describer_init(struct describer *describer, struct session *session)
{
    describer->session = session;
    describer->pid_namespace = shm_pid_namespace();
}

void describer_forget(struct describer *describer)
{
    bytes_free(&describer->vocabulary);
    bytes_free(&describer->vocabulary_origins);
    for (size_t i = 0; i < SHM_MAX_KINDS; i++)
        bytes_free(&describer->kinds[i].stored);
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

const struct known_kind *describer_kind(struct describer *describer, uint32_t id)
{
    char text[SHM_MAX_KIND_BYTES + 1];
    struct shm_schema schema;
    struct trace_kind parsed;

    if (id >= SHM_MAX_KINDS)
        return NULL;
    struct known_kind *kind = &describer->kinds[id];
    if (kind->stored.size)
        return kind;
    if (id < SHM_BUILTIN_KINDS)
        strcpy(text, shm_builtin_kinds[id]);
    else if (shm_table_copy_text(&describer->session->segment.kinds, id, text, sizeof text) < 0)
        return NULL;
    if (shm_parse_kind(text, &schema))
        return NULL;
    store_kind(&schema, &kind->stored);
    kind_parse(cursor_over(&kind->stored), &parsed);
    kind->type = parsed.type;
    kind->field_count = parsed.field_count;
    kind->text_fields = kind_fields_of_type(&parsed, TRACE_TEXT);
    kind_free(&parsed);
    return kind;
}

bool describer_mention(void *context, enum definition_type type, uint32_t id)
{
    struct describer *describer = context;

    if (!describer->mentions[type].is_listed[id]) {
        describer->mentions[type].is_listed[id] = true;
        describer->mentions[type].ids[describer->mentions[type].count++] = id;
    }
    return true;
}

struct origin_column {
    struct bytes *bytes;
    struct origin previous;
};

static void write_name(struct describer *describer, uint32_t id, struct bytes *out,
                       struct origin_column *origins)
{
    const struct shm_segment *segment = &describer->session->segment;
    struct shm_name name;
    struct definition definition = {.type = DEFINES_NAME, .id = id, .text = name.text};

    if (id == SHM_NO_NAME) {
        definition.text = "";
    } else if (!shm_copy_name(segment, id, &name)) {
        session_note_damage(describer->session, "a name was overwritten");
        definition.text = "(damaged name)";
    } else {
        struct shm_object object;
        const struct origin origin = naming_origin(segment, id, &name, &object);

        definition.activity = atomic_load(&segment->names.entries[id].activity);
        if (origin.file_name)
            origin_put(origins->bytes, &origin, &origins->previous);
    }
    definition_put(out, &definition);
}

static void write_kind(struct describer *describer, uint32_t id, struct bytes *out)
{
    const struct known_kind *kind = describer_kind(describer, id);

    if (!kind) {
        session_note_damage(describer->session, "a kind of event was overwritten");
        kind = describer_kind(describer, SHM_KIND_BEGIN);
    }
    definition_put(out, &(struct definition){DEFINES_KIND, id, .kind = cursor_over(&kind->stored)});
}

static void write_process(struct describer *describer, uint32_t slot, struct bytes *out,
                          struct bytes *jobs)
{
    const struct shm_segment *segment = &describer->session->segment;
    struct definition definition = {DEFINES_PROCESS, slot, "collectord",
                                    .process = {.identity = segment->id, .rank = -1}};
    char command[sizeof segment->processes->command] = "";

    if (slot && slot < segment->process_capacity) {
        const struct shm_process *process = &segment->processes[slot];

        definition.text = memcpy(command, process->command, sizeof command - 1);
        definition.process.identity = process->id;
        definition.process.pid = SHM_ID_OF(process->state);
        definition.process.parent_pid = process->parent_pid;
        definition.process.rank = atomic_load(&process->rank);

        uint32_t job = atomic_load(&process->job);
        if (job && jobs) {
            bytes_put_uint(jobs, slot);
            bytes_put_uint(jobs, job);
        }
    }
    definition_put(out, &definition);
}

uint64_t describe_thread_identity(const struct shm_segment *segment, uint32_t slot)
{
    const struct shm_thread *thread = &segment->threads[slot];

    return slot ? thread->start_ticks + ((uint64_t)SHM_ID_OF(thread->state) << 42) : segment->id;
}

/* A thread tells its name at its first event and at its exit, but is often named in between. */
static void refresh_kernel_name(struct describer *describer, uint32_t slot, uint32_t process_slot)
{
    const struct shm_segment *segment = &describer->session->segment;
    const struct shm_process *process = &segment->processes[process_slot];
    struct shm_thread *thread = &segment->threads[slot];
    char path[64], name[32];

    if (SHM_STATE_OF(atomic_load(&thread->state)) != SHM_LIVE || thread->named_by_program ||
        process->pid_namespace != describer->pid_namespace ||
        describer->name_read_at_s[slot] == describer->now_s)
        return;
    describer->name_read_at_s[slot] = describer->now_s;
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

static void write_thread(struct describer *describer, uint32_t slot, struct stacks *stacks,
                         struct bytes *out)
{
    const struct shm_segment *segment = &describer->session->segment;
    struct definition definition = {DEFINES_THREAD, slot, "collectord",
                                    .thread = {.identity = segment->id, .worker = -1}};
    char name[sizeof segment->threads->name] = "";

    if (slot && slot < segment->thread_capacity) {
        const struct shm_thread *thread = &segment->threads[slot];
        uint32_t process = SHM_GROUP_OF(atomic_load(&thread->state)) % segment->process_capacity;

        refresh_kernel_name(describer, slot, process);
        definition.text = memcpy(name, thread->name, sizeof name - 1);
        definition.thread.identity = describe_thread_identity(segment, slot);
        definition.thread.process = process;
        definition.thread.tid = SHM_ID_OF(thread->state);
        definition.thread.worker = atomic_load(&thread->worker);
    }
    describer_mention(describer, DEFINES_PROCESS, definition.thread.process);
    stacks_introduce(stacks, slot, definition.thread.process, definition.thread.identity);
    definition_put(out, &definition);
}

static void write_mentioned(struct describer *describer, struct stacks *stacks, struct bytes *out,
                            struct bytes *origin_bytes, struct bytes *jobs)
{
    /* Threads mention their processes, which must come before them in the column. */
    static const enum definition_type order[] = {DEFINES_THREAD, DEFINES_NAME, DEFINES_KIND,
                                                 DEFINES_PROCESS};
    struct bytes threads = {0};
    struct origin_column origins = {.bytes = origin_bytes};

    describer->now_s = shm_read_ns(CLOCK_MONOTONIC_COARSE) / 1000000000;
    for (size_t i = 0; i < DEFINITION_TYPES; i++) {
        enum definition_type type = order[i];

        for (uint32_t j = 0; j < describer->mentions[type].count; j++) {
            uint32_t id = describer->mentions[type].ids[j];

            describer->mentions[type].is_listed[id] = false;
            if (type == DEFINES_THREAD)
                write_thread(describer, id, stacks, &threads);
            else if (type == DEFINES_NAME)
                write_name(describer, id, out, &origins);
            else if (type == DEFINES_KIND)
                write_kind(describer, id, out);
            else
                write_process(describer, id, out, jobs);
        }
        describer->mentions[type].count = 0;
    }
    bytes_put(out, threads.data, threads.size);
    bytes_free(&threads);
}

void describer_write(struct describer *describer, struct stacks *stacks, struct chunk_draft *draft)
{
    write_mentioned(describer, stacks, &draft->columns[COLUMN_DEFINITIONS],
                    &draft->columns[COLUMN_ORIGINS], &draft->columns[COLUMN_JOBS]);
}

static void refresh_vocabulary(struct describer *describer, const struct batch *batch,
                               bool has_new_shapes)
{
    const struct shm_entry *names = describer->session->segment.names.entries;
    bool is_stale = has_new_shapes;

    /* A name can be classified after its first use. */
    for (uint32_t i = 0; i < batch->shape_count; i++) {
        uint16_t name = batch->shapes[i].name;
        uint8_t activity = atomic_load(&names[name].activity);

        is_stale |= activity != describer->activities[name];
        describer->activities[name] = activity;
    }
    if (!is_stale)
        return;
    for (uint32_t i = 0; i < batch->shape_count; i++) {
        describer_mention(describer, DEFINES_KIND, batch->shapes[i].kind);
        describer_mention(describer, DEFINES_NAME, batch->shapes[i].name);
    }
    describer->vocabulary.size = describer->vocabulary_origins.size = 0;
    write_mentioned(describer, NULL, &describer->vocabulary, &describer->vocabulary_origins, NULL);
}

void describer_write_vocabulary(struct describer *describer, const struct batch *batch,
                                bool has_new_shapes, struct chunk_draft *draft)
{
    const struct bytes *words = &describer->vocabulary, *origins = &describer->vocabulary_origins;

    refresh_vocabulary(describer, batch, has_new_shapes);
    bytes_put(&draft->columns[COLUMN_VOCABULARY], words->data, words->size);
    bytes_put(&draft->columns[COLUMN_ORIGINS], origins->data, origins->size);
}
