/*
 * Uses all that version 1 of <corering/read.h> brought, on the traces that it is given. It prints
 * sums of hashes, which depend neither on the order of rows nor on what later versions add.
 */
#include <corering/read.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(holds) ((holds) ? (void)0 : (fprintf(stderr, "failed: %s\n", #holds), exit(1)))
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define THREAD "host,job,rank,pid,tid,worker"

static char error[CR_READ_ERROR_SIZE];

/* ---- Sums, by name ---- */

static struct sum {
    char name[64];
    uint64_t count, hash;
} sums[512];

static struct sum *sum_of(const char *group, const char *member)
{
    char name[sizeof sums[0].name];
    struct sum *sum = sums;

    snprintf(name, sizeof name, "%s.%s", group, member);
    while (sum->name[0] && strcmp(sum->name, name) != 0)
        CHECK(++sum < sums + COUNT(sums));
    strcpy(sum->name, name);
    return sum;
}

static void add_number(struct sum *sum, uint64_t number)
{
    number = (number + 1) * 0x9e3779b97f4a7c15u;
    sum->hash += (number ^ number >> 29) * 0xbf58476d1ce4e5b9u;
    sum->count++;
}

static void add_text(struct sum *sum, const char *text)
{
    uint64_t number = 0;

    while (*text)
        number = 31 * number + (unsigned char)*text++;
    add_number(sum, number);
}

#define ADD(add, group, value)                                                                     \
    do {                                                                                           \
        static struct sum *sum;                                                                    \
        add(sum ? sum : (sum = sum_of(group, #value)), value);                                     \
    } while (0)
#define NUMBER(group, value) ADD(add_number, group, value)
#define TEXT(group, value) ADD(add_text, group, value)

static int by_name(const void *one, const void *other)
{
    return strcmp(((const struct sum *)one)->name, ((const struct sum *)other)->name);
}

static void print_sums(void)
{
    qsort(sums, COUNT(sums), sizeof *sums, by_name);
    for (const struct sum *sum = sums; sum < sums + COUNT(sums); sum++) {
        if (sum->name[0])
            printf("%s %" PRIu64 " %016" PRIx64 "\n", sum->name, sum->count, sum->hash);
    }
}

/* ---- Tables ---- */

/* `args` is left out, since its objects may gain keys. */
static const char *const tables[][2] = {
    {"spans", "columns=name,start_ns,duration_ns,self_ns,suspended_ns,depth,parent,kind,track,"
              "flags," THREAD},
    {"events", "columns=time_ns,kind,name,cpu,track,flags," THREAD},
    {"intervals", "columns=name,start_ns,duration_ns,track,flags," THREAD},
    {"messages", "columns=name,kind,sent_ns,received_ns,bytes,tag,channel,id,to_call,"
                 "waited_since_ns,flags,to_host,to_job,to_rank,to_pid,to_tid,to_worker," THREAD},
    {"counters", "columns=time_ns,kind,name,value,integer," THREAD},
    {"samples", "columns=time_ns,name,object,file,line,period_ns,stack,span,cpu," THREAD},
    {"states", "columns=kind,name,start_ns,duration_ns," THREAD},
    {"threads", "columns=name,command,parent_pid,first_ns," THREAD},
    {"streams", "columns=host,kind,epoch_ns,trace_first_ns,end_ns,events,samples,dropped,"
                "lost_samples,start_deleted,closed,is_copy"},
};

static void add_column(const char *table, const struct cr_column *column, size_t rows)
{
    static const char *const types[] = {"int32", "int64", "uint64", "double", "text"};
    char name[48];

    CHECK(column->type < COUNT(types));
    snprintf(name, sizeof name, "%s:%s", column->name, types[column->type]);

    struct sum *sum = sum_of(table, name);
    for (size_t row = 0; row < rows; row++) {
        uint64_t bits;

        switch (column->type) {
        case CR_COLUMN_INT32:
            add_number(sum, (uint64_t)((const int32_t *)column->values)[row]);
            break;
        case CR_COLUMN_INT64:
        case CR_COLUMN_UINT64:
        case CR_COLUMN_DOUBLE:
            memcpy(&bits, (const uint64_t *)column->values + row, sizeof bits);
            add_number(sum, bits);
            break;
        case CR_COLUMN_TEXT:
            CHECK(column->texts &&
                  (size_t)((const int32_t *)column->values)[row] < column->text_count);
            add_text(sum, cr_column_text(column, row));
            break;
        default:
            break;
        }
    }
}

static bool has_rows(struct cr_reader *reader)
{
    enum cr_read_status status = cr_read_next(reader);

    CHECK(status != CR_READ_DAMAGE && status != CR_READ_DELETED && status != CR_READ_FAILED);
    CHECK(status != CR_READ_WAIT && !*cr_read_message(reader));
    CHECK(status == CR_READ_ROWS || status == CR_READ_END);
    return status == CR_READ_ROWS;
}

static void add_summary(const struct cr_summary *read)
{
    NUMBER("summary", read->epoch_ns);
    NUMBER("summary", read->from_ns);
    NUMBER("summary", read->until_ns);
    NUMBER("summary", read->end_ns);
    NUMBER("summary", read->copied_streams);
    NUMBER("summary", read->first_ns);
    NUMBER("summary", read->last_ns);
    NUMBER("summary", read->selected_ns);
    NUMBER("summary", read->events);
    NUMBER("summary", read->samples);
    NUMBER("summary", read->dropped);
    NUMBER("summary", read->lost_samples);
    NUMBER("summary", read->unmatched);
}

static void read_table(const char *trace, const char *table, const char *columns)
{
    const char *options[] = {columns, NULL};
    struct cr_reader *reader = cr_read_open(trace, table, options, error);

    CHECK(reader && !cr_read_column(reader, "no such column"));

    const struct cr_batch *batch = cr_read_batch(reader);
    while (has_rows(reader)) {
        for (size_t i = 0; i < batch->column_count; i++) {
            CHECK(cr_read_column(reader, batch->columns[i]->name) == batch->columns[i]);
            add_column(table, batch->columns[i], batch->row_count);
        }
    }
    if (strcmp(table, "messages") == 0 || strcmp(table, "samples") == 0)
        add_summary(cr_read_summary(reader));
    cr_read_close(reader);
}

/* They suit the first trace. */
static void try_options(const char *trace)
{
    static const char *const options[][3] = {
        {"from=50ms", "until=300ms"},
        {"last=100ms"},
        {"name=m*", "name=t*"},
        {"host=birch"},
        {"job=last"},
        {"pid=1-99999"},
        {"ranks=0,2-3"},
        {"threads=1-99999"},
        {"phase=*"},
        {"measured"},
        {"measured=1"},
        {"longer-than=1ms"},
        {"part=50ms.."},
        {"follow", "salvage"},
        {"exact-thread=nowhere/1/1"},
    };

    for (size_t i = 0; i < COUNT(options); i++) {
        struct cr_reader *reader = cr_read_open(trace, "spans", options[i], error);
        size_t rows = 0;

        CHECK(reader && cr_read_column(reader, "args")->type == CR_COLUMN_TEXT);
        while (has_rows(reader))
            rows += cr_read_batch(reader)->row_count;
        printf("%s: %zu spans\n", options[i][0], rows);
        cr_read_close(reader);
    }
}

/* As Arrow's specification gives them, as far as they are used here. */
struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    void *buffers, *children, *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};

struct ArrowArrayStream {
    void *get_schema;
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *);
    void *get_last_error;
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};

static void stream_spans(const char *trace)
{
    struct ArrowArrayStream stream;
    struct ArrowArray array;
    int64_t rows = 0;

    cr_read_to_arrow(cr_read_open(trace, "spans", NULL, error), &stream);
    for (; stream.get_next(&stream, &array) == 0 && array.release; array.release(&array))
        rows += array.length;
    stream.release(&stream);
    printf("Arrow: %" PRId64 " spans\n", rows);
}

/* ---- The visitor. Indexes and serials may be given out otherwise. ---- */

static const struct cr_trace_thread *threads[1000];

static void add_thread(const struct cr_trace_thread *thread)
{
    CHECK(thread->index < COUNT(threads));
    threads[thread->index] = thread;
    NUMBER("visitor", thread->id);
}

/* Last of all, since some members are set late. */
static void describe_thread(const struct cr_trace_thread *thread)
{
    const struct cr_trace_process *process = thread->process;
    const struct cr_trace_stream *stream = process->stream;

    CHECK(process->index < 1000 && stream->index < 10);
    CHECK(!process->shown_job || process->shown_job == process->job);
    NUMBER("visitor", thread->tid);
    NUMBER("visitor", thread->worker);
    TEXT("visitor", thread->name);
    NUMBER("visitor", process->id);
    NUMBER("visitor", process->pid);
    NUMBER("visitor", process->parent_pid);
    NUMBER("visitor", process->rank);
    NUMBER("visitor", process->job);
    TEXT("visitor", process->command);
    TEXT("visitor", stream->host);
    NUMBER("visitor", cr_read_node(stream, 0));
}

static void add_name(const struct cr_trace_name *name)
{
    CHECK(name->length == strlen(name->text) && name->index < 1000000);
    TEXT("visitor", name->text);
    NUMBER("visitor", name->activity);
}

static void add_argument(const struct cr_trace_field *field, const union cr_trace_arg *arg)
{
    const enum cr_trace_field_type type = field->type;

    TEXT("visitor", field->name);
    NUMBER("visitor", field->type);
    for (const struct cr_trace_label *label = field->labels;
         label < field->labels + field->label_count; label++) {
        NUMBER("visitor", label->value);
        TEXT("visitor", label->text);
    }
    if (type == CR_TRACE_TEXT)
        TEXT("visitor", arg->text);
    else if (type == CR_TRACE_FLOAT)
        NUMBER("visitor", arg->f > 1);
    else if (type == CR_TRACE_UINT || type == CR_TRACE_ADDRESS)
        NUMBER("visitor", arg->u);
    else if (type == CR_TRACE_INT || (type == CR_TRACE_TIME && arg->i != CR_TRACE_NO_TIME))
        NUMBER("visitor", arg->i);
}

static void on_event(void *context, const struct cr_trace_event *event)
{
    const struct cr_trace_kind *kind = event->kind;
    const unsigned flags = event->flags & (CR_TRACE_TRUNCATED | CR_TRACE_CLIPPED | CR_TRACE_PARKED |
                                           CR_TRACE_WINDOW | CR_TRACE_TRACER | CR_TRACE_GPU);

    CHECK(context == error && kind->index < 10000 && event->serial < 1000000);
    CHECK(event->arg_count <= kind->field_count && kind->field_count <= CR_TRACE_MAX_FIELDS);
    add_thread(event->thread);
    add_name(event->name);
    TEXT("visitor", kind->name);
    NUMBER("visitor", flags);
    NUMBER("visitor", event->time_ns);
    NUMBER("visitor", event->start_ns);
    NUMBER("visitor", event->end_ns);
    NUMBER("visitor", event->type);
    NUMBER("visitor", event->activity);
    NUMBER("visitor", event->cpu);
    NUMBER("visitor", event->track);
    for (unsigned i = 0; i < event->arg_count; i++)
        add_argument(&kind->fields[i], &event->args[i]);
}

static void on_open(void *context, const struct cr_trace_edge *edge)
{
    add_thread(edge->thread);
    add_name(edge->name);
    NUMBER("visitor", edge->time_ns);
    NUMBER("visitor", edge->track);
    NUMBER("visitor", edge->role);
    if (edge->event)
        on_event(context, edge->event);
}

static void on_close(void *context, const struct cr_trace_edge *edge)
{
    on_open(context, edge);
    NUMBER("visitor", edge->self_ns);
}

static void on_activity(void *context, const struct cr_trace_thread *thread, int64_t time_ns,
                        enum cr_trace_activity activity, const struct cr_trace_name *state)
{
    CHECK(context == error);
    add_thread(thread);
    NUMBER("visitor", time_ns);
    NUMBER("visitor", activity);
    if (state)
        TEXT("visitor", state->text);
}

static void add_end(const struct cr_trace_end *end)
{
    add_thread(end->thread);
    add_name(end->name);
    NUMBER("visitor", end->time_ns);
    NUMBER("visitor", end->cpu);
}

static void on_message(void *context, const struct cr_trace_message *message)
{
    CHECK(context == error && message->from->serial != message->to->serial);
    add_end(message->from);
    add_end(message->to);
    NUMBER("visitor", message->to->time_ns - message->from->time_ns);
    NUMBER("visitor", message->bytes);
    NUMBER("visitor", message->tag);
    NUMBER("visitor", message->channel);
    NUMBER("visitor", message->id);
    NUMBER("visitor", message->type);
    NUMBER("visitor", message->is_guess);
    NUMBER("visitor", message->is_belated);
    if (message->receiving_call) {
        TEXT("visitor", message->receiving_call->text);
        NUMBER("visitor", message->receiving_since_ns);
    }
}

static void on_sample(void *context, const struct cr_trace_event *event,
                      const struct cr_trace_call *call, int64_t period_ns)
{
    CHECK(context == error && event->type == CR_TRACE_SAMPLE);
    CHECK(call->depth <= CR_TRACE_MAX_CALL_DEPTH);
    add_thread(event->thread);
    NUMBER("visitor", period_ns);
    for (; call; call = call->caller) {
        const struct cr_trace_function *function = call->function;

        CHECK(call->index < 1000000 && function->index < 1000000);
        add_name(function->name);
        TEXT("visitor", function->object);
        TEXT("visitor", call->file);
        NUMBER("visitor", call->line);
        NUMBER("visitor", call->kind);
        NUMBER("visitor", call->depth);
    }
}

static void visit(const char *trace)
{
    struct cr_visitor visitor;

    memset(&visitor, 0, sizeof visitor);
    CHECK(!cr_read_visit(trace, &visitor, NULL, error) && errno == EINVAL);
    visitor.size = sizeof visitor;
    visitor.context = error;
    visitor.open = on_open;
    visitor.close = on_close;
    visitor.event = on_event;
    visitor.activity = on_activity;
    visitor.message = on_message;
    visitor.sample = on_sample;

    struct cr_reader *reader = cr_read_visit(trace, &visitor, NULL, error);
    CHECK(reader);
    while (has_rows(reader))
        CHECK(!cr_read_batch(reader)->row_count);
    for (size_t i = 0; i < COUNT(threads); threads[i++] = NULL) {
        if (threads[i])
            describe_thread(threads[i]);
    }
    cr_read_close(reader);
}

int main(int argc, char **argv)
{
    CHECK(argc > 1 && cr_read_version() >= CR_READ_VERSION);
    CHECK(cr_read_time("1.5s", error) == 1500000000 && cr_read_time("soon", error) == -1 && *error);
    CHECK(!cr_read_open(argv[1], "no such table", NULL, error) && errno == EINVAL);
    CHECK(!cr_read_open(argv[0], "spans", NULL, error) && errno == ENOENT);
    try_options(argv[1]);
    stream_spans(argv[1]);
    for (int i = 1; i < argc; i++) {
        for (size_t table = 0; table < COUNT(tables); table++)
            read_table(argv[i], tables[table][0], tables[table][1]);
        visit(argv[i]);
    }
    print_sums();
    return 0;
}
