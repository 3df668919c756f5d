#include "sampler/objects.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "libtrace/include/error.h"
#include "sampler/clock.h"

enum { MAX_UNUSED = 128 };

static void free_object(void *value)
{
    struct object *object = value;

    if (object->sites)
        g_hash_table_destroy(object->sites);
    code_close(object->code);
    g_free(object->key);
    g_free(object->path);
    g_free(object);
}

void objects_init(struct objects *objects)
{
    *objects = (struct objects){
        .by_key = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_object)};
}

void objects_free(struct objects *objects)
{
    g_hash_table_destroy(objects->by_key);
}

static void release_object(struct range_owner *owner)
{
    struct object *object = (struct object *)owner;
    struct objects *objects = object->objects;

    object->unused.data = object;
    g_queue_push_tail_link(&objects->unused, &object->unused);
    if (objects->unused.length > MAX_UNUSED) {
        const struct object *oldest = g_queue_pop_head_link(&objects->unused)->data;

        g_hash_table_remove(objects->by_key, oldest->key);
    }
}

/* Without a build id, it is the same file if it has the inode and was not written since. */
static int64_t time_of_modification(const struct object_identity *identity, int pid, uint64_t time)
{
    g_autofree char *in_root = g_strdup_printf("/proc/%d/root%s", pid, identity->path);
    g_autofree char *executable = g_strdup_printf("/proc/%d/exe", pid);
    const char *const paths[] = {identity->path, in_root, executable};
    const uint64_t mapped = clock_convert(CLOCK_REALTIME, time);
    struct stat status;

    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        if (stat(paths[i], &status) == 0 && status.st_ino == identity->inode &&
            MIN(nanoseconds_of(status.st_mtim), nanoseconds_of(status.st_ctim)) <= mapped)
            return (int64_t)nanoseconds_of(status.st_mtim);
    return -1;
}

static void identify(struct object_identity *identity, int pid, uint64_t time,
                     const struct mapping *mapping)
{
    static const char deleted[] = " (deleted)";

    *identity = (struct object_identity){.inode = mapping->inode};
    g_strlcpy(identity->path, mapping->path, sizeof identity->path);
    if (g_str_has_suffix(identity->path, deleted))
        identity->path[strlen(identity->path) - strlen(deleted)] = '\0';
    identity->build_id_size = mapping->build_id_size;
    if (mapping->build_id_size)
        memcpy(identity->build_id, mapping->build_id, mapping->build_id_size);
    else if (mapping->inode)
        identity->modified_ns = time_of_modification(identity, pid, time);
}

static struct code *open_code(const struct object_identity *identity, int pid)
{
    struct code *code = identity->path[0] == '/' ? code_open(identity, pid) : code_open_vdso();

    if (!code)
        out_of_memory();
    return code;
}

/* It is opened at once, so that it can be read even after it is deleted. */
static struct object *find_object(struct objects *objects, const struct object_identity *identity,
                                  int pid)
{
    g_autofree char *id = g_base64_encode(identity->build_id, identity->build_id_size);
    g_autofree char *key = g_strdup_printf("%s %" PRIu64 " %" PRId64 " %s", id, identity->inode,
                                           identity->modified_ns, identity->path);
    struct object *object = g_hash_table_lookup(objects->by_key, key);

    if (!object) {
        object = g_new(struct object, 1);
        *object = (struct object){.owner.release = release_object,
                                  .objects = objects,
                                  .key = g_steal_pointer(&key),
                                  .path = g_strdup(identity->path),
                                  .code = open_code(identity, pid)};
        g_hash_table_insert(objects->by_key, object->key, object);
        return object;
    }
    if (object->unused.data)
        g_queue_unlink(&objects->unused, &object->unused);
    object->unused.data = NULL;
    code_offset_of(object->code, 0, 0); /* Notices if the file was written again. */
    if (code_error(object->code) && code_error(object->code) != ENOEXEC) {
        code_close(object->code);
        object->code = open_code(identity, pid);
        g_clear_pointer(&object->sites, g_hash_table_destroy);
    }
    return object;
}

static bool is_object(const struct mapping *mapping)
{
    static const char *const anonymous[] = {"//", "/memfd:", "/dev/zero", "/SYSV",
                                            "/anon_hugepage"};

    for (size_t i = 0; i < G_N_ELEMENTS(anonymous); i++)
        if (g_str_has_prefix(mapping->path, anonymous[i]))
            return false;
    /* A 32-bit process has a vDSO unlike ours. */
    return mapping->path[0] == '/' ||
           (strcmp(mapping->path, "[vdso]") == 0 && mapping->start > UINT32_MAX);
}

void objects_map(struct objects *objects, GArray *ranges, int pid, uint64_t time,
                 const struct mapping *mapping)
{
    struct range range = {.start = mapping->start, .end = mapping->start + mapping->size};
    struct object_identity identity;

    if (range.end <= range.start)
        return;
    if (is_object(mapping)) {
        identify(&identity, pid, time, mapping);
        struct object *object = find_object(objects, &identity, pid);
        const uint64_t position = mapping->path[0] == '/' ? mapping->file_position : 0;

        range.owner = &object->owner;
        range.bias = range.start - code_offset_of(object->code, position, mapping->size);
    }
    ranges_put(ranges, range);
}

void objects_map_all(struct objects *objects, GArray *ranges, int pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", pid);
    const uint64_t now = clock_read(CLOCK_MONOTONIC);
    FILE *file = fopen(path, "re");
    char line[PATH_MAX + 128], rights[5];

    while (file && fgets(line, sizeof line, file)) {
        struct mapping mapping = {0};
        uint64_t end;
        int path_at = 0;

        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n",
                   &mapping.start, &end, rights, &mapping.file_position, &mapping.inode,
                   &path_at) != 5 ||
            rights[2] != 'x')
            continue;
        mapping.size = end - mapping.start;
        mapping.path = g_strchomp(line + path_at);
        /* The name that we have is better than none for a file that has been deleted since. */
        if (!g_str_has_suffix(mapping.path, " (deleted)") || !ranges_find(ranges, mapping.start))
            objects_map(objects, ranges, pid, now, &mapping);
    }
    if (file)
        fclose(file);
}
