#include "export/otf2/archive.h"

#include <inttypes.h>

#include "export/common/labels.h"

static OTF2_ErrorCode on_error(void *output, const char *file, uint64_t line, const char *function,
                               OTF2_ErrorCode code, const char *format, va_list arguments)
{
    (void)file, (void)line, (void)function, (void)format, (void)arguments;
    if (code > OTF2_SUCCESS)
        output_fail(output, "cannot write %s: %s", ((struct output *)output)->shown,
                    OTF2_Error_GetDescription(code));
    return code;
}

static OTF2_FlushType always_flush(void *context, OTF2_FileType type, OTF2_LocationRef location,
                                   void *caller, bool final)
{
    (void)context, (void)type, (void)location, (void)caller, (void) final;
    return OTF2_FLUSH;
}

/* A writer that is refused a second chunk writes out its first. Unasked, it would keep 128 MiB. */
static void *grant_chunk(void *context, OTF2_FileType type, OTF2_LocationRef location, void **chunk,
                         uint64_t size)
{
    (void)context, (void)type, (void)location;
    return *chunk ? NULL : (*chunk = g_malloc(size));
}

static void free_chunk(void *context, OTF2_FileType type, OTF2_LocationRef location, void **chunk,
                       bool final)
{
    (void)context, (void)type, (void)location, (void) final;
    g_clear_pointer(chunk, g_free);
}

/*
 * First one location for each rank, as tools expect, then other threads that communicate, then the
 * rest. ViTE takes the rank in an event for a location's id, so the two are made the same where
 * they can be: in all communicators but those that the program has derived from the world.
 */
static void number_locations(struct archive *archive)
{
    const GPtrArray *rows = archive->export->rows.arranged, *all = archive->communicators->all;

    for (guint i = 0; i < all->len; i++) {
        const GPtrArray *members = ((struct communicator *)all->pdata[i])->members;

        for (guint rank = 0; rank < members->len; rank++)
            archive_location(members->pdata[rank])->communicates = true;
    }
    archive->locations = POOL_POINTERS(&archive->export->pool, NULL);
    for (int standing = 2; standing >= 0; standing--) {
        for (guint i = 0; i < rows->len; i++) {
            struct row *row = rows->pdata[i];

            if (archive_location(row)->communicates + (row == row->group->speaker) == standing) {
                archive_location(row)->id = archive->locations->len;
                g_ptr_array_add(archive->locations, row);
                archive->speaker_count += standing == 2;
                archive->participant_count += standing > 0;
            }
        }
    }
}

static bool is_derived(const struct communicator *communicator)
{
    const struct row *member = communicator->members->pdata[0];

    /* The world of one job among several is only a part of all ranks, too. */
    return communicator->space == COMMUNICATOR_OF_RANKS &&
           (communicator->channel != 0 || member->group->process->shown_job);
}

uint32_t archive_rank(const struct communicator *communicator, const struct row *row)
{
    if (is_derived(communicator))
        return communicator_rank(communicator, row);
    return archive_location(communicator->space == COMMUNICATOR_OF_RANKS ? row->group->speaker
                                                                         : row)
        ->id;
}

bool archive_open(struct archive *archive, struct export *export,
                  const struct communicators *communicators)
{
    static const OTF2_FlushCallbacks flush = {.otf2_pre_flush = always_flush};
    static const OTF2_MemoryCallbacks memory = {grant_chunk, free_chunk};
    /* A definition must fit in a chunk, and the largest lists every location. */
    uint64_t definitions_chunk =
        MIN(OTF2_CHUNK_SIZE_MIN + 10 * (uint64_t) export->rows.all->len, OTF2_CHUNK_SIZE_MAX);

    *archive = (struct archive){
        .export = export, .communicators = communicators, .strings.forgetful = true};
    number_locations(archive);
    if (!output_is_sound(export->output))
        return false;
    OTF2_Error_RegisterCallback(on_error, export->output);
    archive->handle = OTF2_Archive_Open(export->output->content, ARCHIVE_NAME, OTF2_FILEMODE_WRITE,
                                        OTF2_CHUNK_SIZE_MIN, definitions_chunk,
                                        OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    if (archive->handle && OTF2_Archive_SetFlushCallbacks(archive->handle, &flush, NULL) == 0 &&
        OTF2_Archive_SetMemoryCallbacks(archive->handle, &memory, NULL) == 0 &&
        OTF2_Archive_SetSerialCollectiveCallbacks(archive->handle) == 0 &&
        OTF2_Archive_SetCreator(archive->handle, "corering " CORERING_VERSION) == 0 &&
        OTF2_Archive_OpenEvtFiles(archive->handle) == 0)
        archive->definitions = OTF2_Archive_GetGlobalDefWriter(archive->handle);
    if (!archive->definitions) {
        output_fail(export->output, "libotf2 cannot create %s", export->output->shown);
        return false;
    }
    OTF2_GlobalDefWriter_WriteClockProperties(archive->definitions, 1000000000, 0, export->last_ns,
                                              export->start_realtime_ns);
    return true;
}

OTF2_StringRef archive_string(struct archive *archive, const char *text)
{
    uint32_t count = archive->strings.count, string = dictionary_number(&archive->strings, text);

    if (string == count) {
        g_autofree char *valid = label_utf8(text);

        OTF2_GlobalDefWriter_WriteString(archive->definitions, string, valid);
    }
    return string;
}

/* Numbers a name together with a variant of it. Returns whether the two are new. */
static bool number(struct dictionary *dictionary, const char *name, unsigned variant, uint32_t *id)
{
    g_autofree char *key = g_strconcat((char[]){(char)('0' + variant), '\0'}, name, NULL);
    uint32_t count = dictionary->count;

    *id = dictionary_number(dictionary, key);
    return *id == count;
}

OTF2_RegionRef archive_region(struct archive *archive, const char *name, OTF2_RegionRole role,
                              OTF2_Paradigm paradigm)
{
    OTF2_RegionRef region;

    if (number(&archive->regions, name, role, &region)) {
        OTF2_StringRef text = archive_string(archive, name), none = archive_string(archive, "");

        OTF2_GlobalDefWriter_WriteRegion(archive->definitions, region, text, text, none, role,
                                         paradigm, OTF2_REGION_FLAG_NONE, none, 0, 0);
    }
    return region;
}

OTF2_AttributeRef archive_attribute(struct archive *archive, const char *name, OTF2_Type type)
{
    OTF2_AttributeRef attribute;

    if (number(&archive->attributes, name, type, &attribute)) {
        OTF2_StringRef text = archive_string(archive, name), none = archive_string(archive, "");

        OTF2_GlobalDefWriter_WriteAttribute(archive->definitions, attribute, text, none, type);
    }
    return attribute;
}

OTF2_MetricRef archive_metric(struct archive *archive, const char *name, enum point_kind kind)
{
    OTF2_MetricRef metric;

    if (number(&archive->metrics, name, kind, &metric)) {
        OTF2_StringRef text = archive_string(archive, name), none = archive_string(archive, "");
        bool is_papi = kind == POINT_HARDWARE;

        OTF2_GlobalDefWriter_WriteMetricMember(
            archive->definitions, metric, text, none,
            is_papi ? OTF2_METRIC_TYPE_PAPI : OTF2_METRIC_TYPE_USER,
            is_papi ? OTF2_METRIC_ACCUMULATED_START : OTF2_METRIC_ABSOLUTE_POINT,
            archive_metric_type(kind), OTF2_BASE_DECIMAL, 0, none);
        OTF2_GlobalDefWriter_WriteMetricClass(archive->definitions, metric, 1, &metric,
                                              OTF2_METRIC_ASYNCHRONOUS, OTF2_RECORDER_KIND_CPU);
    }
    return metric;
}

/* The machine is node 0 of the system tree, and its hosts follow. */
static void define_process(struct archive *archive, const struct row_group *group,
                           struct dictionary *hosts)
{
    const char *host = group->process->stream->host;
    uint32_t count = hosts->count, node = dictionary_number(hosts, host) + 1;
    g_autofree char *name = row_group_name(group);

    if (node > count) {
        OTF2_StringRef text = archive_string(archive, host),
                       class = archive_string(archive, "node");

        OTF2_GlobalDefWriter_WriteSystemTreeNode(archive->definitions, node, text, class, 0);
    }
    OTF2_GlobalDefWriter_WriteLocationGroup(
        archive->definitions, group->position, archive_string(archive, name),
        OTF2_LOCATION_GROUP_TYPE_PROCESS, node, OTF2_UNDEFINED_LOCATION_GROUP);
}

static void define_locations(struct archive *archive)
{
    const GPtrArray *rows = archive->export->rows.arranged;
    OTF2_StringRef machine = archive_string(archive, "machine");
    struct dictionary hosts = {0};

    OTF2_GlobalDefWriter_WriteSystemTreeNode(archive->definitions, 0, machine, machine,
                                             OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    for (guint i = 0; i < rows->len; i++) {
        const struct row *row = rows->pdata[i];

        if (row->group_position == 0)
            define_process(archive, row->group, &hosts);
    }
    OTF2_Archive_OpenDefFiles(archive->handle);
    for (guint i = 0; i < rows->len && output_is_sound(archive->export->output); i++) {
        const struct row *row = archive->locations->pdata[i];
        g_autofree char *name = row_name(row);

        OTF2_GlobalDefWriter_WriteLocation(
            archive->definitions, i, archive_string(archive, name), OTF2_LOCATION_TYPE_CPU_THREAD,
            archive_location(row)->event_count, row->group->position);
        /* It is empty, but readers complain if it is missing. */
        OTF2_Archive_CloseDefWriter(archive->handle, OTF2_Archive_GetDefWriter(archive->handle, i));
    }
    OTF2_Archive_CloseDefFiles(archive->handle);
    dictionary_clear(&hosts);
}

/* Of the first `count` rows. */
static void define_group(struct archive *archive, OTF2_GroupRef group, OTF2_StringRef name,
                         const GPtrArray *rows, uint32_t count)
{
    uint64_t *ids = g_new(uint64_t, count);

    for (uint32_t i = 0; i < count; i++)
        ids[i] = archive_location(rows->pdata[i])->id;
    OTF2_GlobalDefWriter_WriteGroup(archive->definitions, group, name,
                                    group ? OTF2_GROUP_TYPE_COMM_GROUP
                                          : OTF2_GROUP_TYPE_COMM_LOCATIONS,
                                    OTF2_PARADIGM_MPI, OTF2_GROUP_FLAG_NONE, count, ids);
    g_free(ids);
}

static char *name_of(const struct communicator *communicator)
{
    if (communicator->space == COMMUNICATOR_OF_FLOWS)
        return g_strdup("flows");
    if (communicator->space == COMMUNICATOR_OF_THREADS)
        return g_strdup_printf("channel %" PRIu64 " of threads", communicator->channel);
    return communicator->channel ? g_strdup_printf("channel %" PRIu64, communicator->channel)
                                 : g_strdup("MPI_COMM_WORLD");
}

/* Group 0 lists all locations that communicate, and the others their places in it. */
static void define_communicators(struct archive *archive)
{
    const GPtrArray *all = archive->communicators->all;

    if (all->len > 0)
        define_group(archive, 0, archive_string(archive, "participants"), archive->locations,
                     archive->participant_count);
    for (guint i = 0; i < all->len; i++) {
        const struct communicator *communicator = all->pdata[i];
        g_autofree char *name = name_of(communicator);
        OTF2_StringRef text = archive_string(archive, name);

        if (is_derived(communicator))
            define_group(archive, i + 1, text, communicator->members, communicator->members->len);
        else
            define_group(archive, i + 1, text, archive->locations,
                         communicator->space == COMMUNICATOR_OF_RANKS ? archive->speaker_count
                                                                      : archive->participant_count);
        OTF2_GlobalDefWriter_WriteComm(archive->definitions, i, text, i + 1, OTF2_UNDEFINED_COMM,
                                       OTF2_COMM_FLAG_NONE);
    }
}

void archive_close(struct archive *archive)
{
    if (archive->definitions && output_is_sound(archive->export->output)) {
        OTF2_Archive_CloseEvtFiles(archive->handle);
        define_locations(archive);
        define_communicators(archive);
    }
    if (archive->handle)
        OTF2_Archive_Close(archive->handle);
    OTF2_Error_RegisterCallback(NULL, NULL);
    dictionary_clear(&archive->strings);
    dictionary_clear(&archive->regions);
    dictionary_clear(&archive->attributes);
    dictionary_clear(&archive->metrics);
}
