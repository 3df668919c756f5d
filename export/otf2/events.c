#include "export/otf2/events.h"

#include <string.h>

#include "export/common/labels.h"
#include "export/common/stored.h"
#include "export/otf2/archive.h"

struct writing {
    struct export *export;
    struct communicators *communicators;
    struct archive archive;
    GHashTable *regions;    /* Their ids plus one, by name. */
    GHashTable *attributes; /* Likewise, by struct cr_trace_field and whether the value is text. */
    OTF2_AttributeList *list;
    OTF2_EvtWriter *writer; /* Of the row being written, like the rest. */
    struct row *row;
    struct partner partner;
    uint32_t depth, collective_depth;
    union cr_trace_arg collective[6];
};

static const struct operation {
    const char *name;
    OTF2_CollectiveOp code;
    OTF2_RegionRole role;
} operations[] = {
    {"barrier", OTF2_COLLECTIVE_OP_BARRIER, OTF2_REGION_ROLE_BARRIER},
    {"bcast", OTF2_COLLECTIVE_OP_BCAST, OTF2_REGION_ROLE_COLL_ONE2ALL},
    {"scatter", OTF2_COLLECTIVE_OP_SCATTER, OTF2_REGION_ROLE_COLL_ONE2ALL},
    {"scatterv", OTF2_COLLECTIVE_OP_SCATTERV, OTF2_REGION_ROLE_COLL_ONE2ALL},
    {"gather", OTF2_COLLECTIVE_OP_GATHER, OTF2_REGION_ROLE_COLL_ALL2ONE},
    {"gatherv", OTF2_COLLECTIVE_OP_GATHERV, OTF2_REGION_ROLE_COLL_ALL2ONE},
    {"reduce", OTF2_COLLECTIVE_OP_REDUCE, OTF2_REGION_ROLE_COLL_ALL2ONE},
    {"allgather", OTF2_COLLECTIVE_OP_ALLGATHER, OTF2_REGION_ROLE_COLL_ALL2ALL},
    {"allgatherv", OTF2_COLLECTIVE_OP_ALLGATHERV, OTF2_REGION_ROLE_COLL_ALL2ALL},
    {"alltoall", OTF2_COLLECTIVE_OP_ALLTOALL, OTF2_REGION_ROLE_COLL_ALL2ALL},
    {"alltoallv", OTF2_COLLECTIVE_OP_ALLTOALLV, OTF2_REGION_ROLE_COLL_ALL2ALL},
    {"alltoallw", OTF2_COLLECTIVE_OP_ALLTOALLW, OTF2_REGION_ROLE_COLL_ALL2ALL},
    {"allreduce", OTF2_COLLECTIVE_OP_ALLREDUCE, OTF2_REGION_ROLE_COLL_ALL2ALL},
    {"reduce_scatter", OTF2_COLLECTIVE_OP_REDUCE_SCATTER, OTF2_REGION_ROLE_COLL_ALL2ALL},
    {"reduce_scatter_block", OTF2_COLLECTIVE_OP_REDUCE_SCATTER_BLOCK,
     OTF2_REGION_ROLE_COLL_ALL2ALL},
    {"scan", OTF2_COLLECTIVE_OP_SCAN, OTF2_REGION_ROLE_COLL_OTHER},
    {"exscan", OTF2_COLLECTIVE_OP_EXSCAN, OTF2_REGION_ROLE_COLL_OTHER},
};

/* Of a blocking collective, or NULL. */
static const struct operation *operation_of(const struct cr_trace_name *name)
{
    const char *text = name->text + (g_str_has_prefix(name->text, "MPI_") ? 4 : 0);

    for (size_t i = 0; i < G_N_ELEMENTS(operations); i++) {
        if (g_ascii_strcasecmp(text, operations[i].name) == 0)
            return &operations[i];
    }
    return NULL;
}

static OTF2_RegionRole role_of(const struct cr_trace_name *name, enum cr_trace_role role)
{
    switch (role) {
    case CR_ROLE_TASK:
        return OTF2_REGION_ROLE_TASK;
    case CR_ROLE_PEER:
        return OTF2_REGION_ROLE_POINT2POINT;
    case CR_ROLE_JOIN:
        return OTF2_REGION_ROLE_THREAD_WAIT;
    case CR_ROLE_REGION:
        return OTF2_REGION_ROLE_PARALLEL;
    case CR_ROLE_BARRIER:
        return OTF2_REGION_ROLE_BARRIER;
    case CR_ROLE_COLLECTIVE:
        return operation_of(name) ? operation_of(name)->role : OTF2_REGION_ROLE_COLL_OTHER;
    default:
        return name->activity == CR_TRACE_IO ? OTF2_REGION_ROLE_FILE_IO : OTF2_REGION_ROLE_FUNCTION;
    }
}

static OTF2_Paradigm paradigm_of(const char *name)
{
    return g_str_has_prefix(name, "MPI_")       ? OTF2_PARADIGM_MPI
           : g_str_has_prefix(name, "omp ")     ? OTF2_PARADIGM_OPENMP
           : g_str_has_prefix(name, "pthread_") ? OTF2_PARADIGM_PTHREAD
                                                : OTF2_PARADIGM_USER;
}

/* A name is one region, with the role that it first had. */
static OTF2_RegionRef region_of_frame(struct writing *otf2, const struct cr_trace_name *name,
                                      enum cr_trace_role role)
{
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(otf2->regions, name));

    if (id == 0) {
        id = 1 + archive_region(&otf2->archive, name->text, role_of(name, role),
                                paradigm_of(name->text));
        g_hash_table_insert(otf2->regions, (void *)name, GUINT_TO_POINTER(id));
    }
    return id - 1;
}

static void add_attribute(struct writing *otf2, const struct cr_trace_event *event, unsigned index)
{
    const struct cr_trace_field *field = &event->kind->fields[index];
    const char *text = label_argument(event, index);
    OTF2_AttributeValue value = {.uint64 = event->args[index].u};
    OTF2_Type type = text                            ? OTF2_TYPE_STRING
                     : field->type == CR_TRACE_FLOAT ? OTF2_TYPE_DOUBLE
                     : field->type == CR_TRACE_INT || field->type == CR_TRACE_TIME
                         ? OTF2_TYPE_INT64
                         : OTF2_TYPE_UINT64;
    void *key = (char *)field + (text != NULL);
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(otf2->attributes, key));

    if (field->type == CR_TRACE_TIME && value.int64 == CR_TRACE_NO_TIME)
        return;
    if (id == 0) {
        id = 1 + archive_attribute(&otf2->archive, field->name, type);
        g_hash_table_insert(otf2->attributes, key, GUINT_TO_POINTER(id));
    }
    if (text)
        value.stringRef = archive_string(&otf2->archive, text);
    if (!OTF2_AttributeList_TestAttributeByID(otf2->list, id - 1))
        OTF2_AttributeList_AddAttribute(otf2->list, id - 1, type, value);
}

/* Writing an event empties the list. */
static OTF2_AttributeList *attributes_of(struct writing *otf2, const struct cr_trace_event *event)
{
    for (unsigned i = 0; i < event->arg_count; i++)
        add_attribute(otf2, event, i);
    if (event->flags & (CR_TRACE_TRUNCATED | CR_TRACE_CLIPPED)) {
        const char *name = event->flags & CR_TRACE_TRUNCATED ? "truncated" : "clipped";

        OTF2_AttributeList_AddUint8(otf2->list,
                                    archive_attribute(&otf2->archive, name, OTF2_TYPE_UINT8), 1);
    }
    return otf2->list;
}

static void end_collective(struct writing *otf2, int64_t time, const struct cr_trace_name *name)
{
    const union cr_trace_arg *args = otf2->collective;
    const struct communicator *communicator =
        communicators_join(otf2->communicators, args[0].u, otf2->row);
    const struct row *root = communicator_find(communicator, args[3].i);

    OTF2_EvtWriter_MpiCollectiveEnd(
        otf2->writer, NULL, time, operation_of(name)->code, communicator->index,
        root ? archive_rank(communicator, root) : OTF2_COLLECTIVE_ROOT_NONE, args[4].u, args[5].u);
    otf2->collective_depth = 0;
}

static void write_enter(struct writing *otf2, int64_t time, const struct cr_trace_event *event,
                        enum cr_trace_role role)
{
    OTF2_EvtWriter_Enter(otf2->writer, attributes_of(otf2, event), time,
                         region_of_frame(otf2, event->name, role));
    otf2->depth++;
    if (role == CR_ROLE_COLLECTIVE && event->arg_count >= 6 && !otf2->collective_depth &&
        operation_of(event->name)) {
        OTF2_EvtWriter_MpiCollectiveBegin(otf2->writer, NULL, time);
        memcpy(otf2->collective, event->args, sizeof(otf2->collective));
        otf2->collective_depth = otf2->depth;
    }
}

static void write_leave(struct writing *otf2, int64_t time, const struct cr_trace_event *event,
                        enum cr_trace_role role)
{
    if (otf2->depth-- == otf2->collective_depth)
        end_collective(otf2, time, event->name);
    OTF2_EvtWriter_Leave(otf2->writer, attributes_of(otf2, event), time,
                         region_of_frame(otf2, event->name, role));
}

static void write_message_end(struct writing *otf2, int64_t time,
                              const struct cr_trace_event *event)
{
    struct partner partner = otf2->partner;
    bool receives = event->type == CR_TRACE_RECEIVE || event->type == CR_TRACE_FLOW_IN;

    (receives ? OTF2_EvtWriter_MpiRecv : OTF2_EvtWriter_MpiSend)(
        otf2->writer, partner.has_own_tag ? attributes_of(otf2, event) : NULL, time,
        archive_rank(partner.communicator, partner.row), partner.communicator->index, partner.tag,
        partner.bytes);
    otf2->partner.row = NULL;
}

/* The format has no instants. A region of no length takes their place. */
static void write_instant(struct writing *otf2, int64_t time, const struct cr_trace_event *event)
{
    if (event->type == CR_TRACE_PAUSE || event->type == CR_TRACE_RESUME) {
        OTF2_EvtWriter_MeasurementOnOff(otf2->writer, attributes_of(otf2, event), time,
                                        event->type == CR_TRACE_PAUSE ? OTF2_MEASUREMENT_OFF
                                                                      : OTF2_MEASUREMENT_ON);
    } else if (otf2->partner.row) {
        write_message_end(otf2, time, event);
    } else {
        g_autofree char *label = label_event(event);
        OTF2_RegionRef region = archive_region(
            &otf2->archive, label, OTF2_REGION_ROLE_ARTIFICIAL,
            event->flags & CR_TRACE_TRACER ? OTF2_PARADIGM_MEASUREMENT_SYSTEM : OTF2_PARADIGM_USER);

        OTF2_EvtWriter_Enter(otf2->writer, attributes_of(otf2, event), time, region);
        OTF2_EvtWriter_Leave(otf2->writer, NULL, time, region);
    }
}

static void write_point(struct writing *otf2, int64_t time, const struct cr_trace_event *event,
                        enum point_kind kind)
{
    const char *name = dictionary_text(&otf2->export->series, event->args[0].u);
    OTF2_Type type = archive_metric_type(kind);

    OTF2_EvtWriter_Metric(otf2->writer, NULL, time, archive_metric(&otf2->archive, name, kind), 1,
                          &type, &(OTF2_MetricValue){.unsigned_int = event->args[1].u});
}

static void write_record(struct writing *otf2, const struct spool_record *record)
{
    const struct stored_event *stored = (const void *)record->data;
    struct restored_event restored;

    if (record->order % 2 == HOLDS_PARTNER) {
        memcpy(&otf2->partner, record->data, sizeof(otf2->partner));
        return;
    }

    const struct cr_trace_event *event = stored_read(stored, &restored);
    unsigned detail = stored->purpose >> PURPOSE_BITS;
    switch (stored->purpose % (1 << PURPOSE_BITS)) {
    case ENTER:
        write_enter(otf2, record->time, event, detail);
        break;
    case LEAVE:
        write_leave(otf2, record->time, event, detail);
        break;
    case INSTANT:
        write_instant(otf2, record->time, event);
        break;
    default:
        write_point(otf2, record->time, event, detail);
    }
}

static void write_events(struct writing *otf2)
{
    const GPtrArray *rows = otf2->export->rows.all;
    const struct spool_record *record = spool_next(otf2->export->spool);

    for (guint i = 0; i < rows->len && output_is_sound(otf2->export->output); i++) {
        otf2->row = rows->pdata[i];
        otf2->writer =
            OTF2_Archive_GetEvtWriter(otf2->archive.handle, archive_location(otf2->row)->id);
        for (; record && record->group == i; record = spool_next(otf2->export->spool))
            write_record(otf2, record);
        OTF2_EvtWriter_GetNumberOfEvents(otf2->writer, &archive_location(otf2->row)->event_count);
        OTF2_Archive_CloseEvtWriter(otf2->archive.handle, otf2->writer);
    }
}

void otf2_write(struct export *export, struct communicators *communicators)
{
    struct writing otf2 = {
        .export = export,
        .communicators = communicators,
        .regions = POOL_TABLE(&export->pool, NULL),
        .attributes = POOL_TABLE(&export->pool, NULL),
        .list = OTF2_AttributeList_New(),
    };

    if (archive_open(&otf2.archive, export, communicators))
        write_events(&otf2);
    archive_close(&otf2.archive);
    OTF2_AttributeList_Delete(otf2.list);
}
