#include "viewer/pyramid.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>
#include <zstd.h>

#define CACHE_NAME "view.cache"
#define MAX_PAYLOAD (1u << 28)

enum { FORMAT_VERSION = 8, LEGEND_RECORD = -1 };

/* The file is a run of these, each followed by its compressed payload: a tile, or as JSON the
 * changes to the legend that the next tile needs. */
struct cache_record {
    uint64_t checksum; /* Of the rest, seeded with the fingerprint. */
    uint64_t payload_checksum;
    uint32_t stored_size;
    uint32_t size;
    int64_t level;
    struct tile_head head;
};

struct node {
    struct cache_record record;
    off_t offset; /* Of the payload. */
};

struct pyramid {
    int fd;
    off_t size;
    uint64_t seed;
    struct legend *legend;
    uint64_t saved_version;
    atomic_bool damaged;
    GMutex lock; /* For the rest. */
    GArray *levels[PYRAMID_LEVELS];
    uint64_t trimmed[PYRAMID_LEVELS];
};

static uint64_t checksum_of(const struct pyramid *pyramid, const struct cache_record *record)
{
    return XXH3_64bits_withSeed(&record->payload_checksum,
                                sizeof(*record) - sizeof(record->checksum), pyramid->seed);
}

static void *read_payload(const struct pyramid *pyramid, const struct node *node)
{
    const struct cache_record *record = &node->record;
    g_autofree void *stored = g_malloc(record->stored_size);
    void *payload = g_malloc(record->size);

    if (pread(pyramid->fd, stored, record->stored_size, node->offset) != record->stored_size ||
        XXH3_64bits(stored, record->stored_size) != record->payload_checksum ||
        ZSTD_decompress(payload, record->size, stored, record->stored_size) != record->size)
        g_clear_pointer(&payload, g_free);
    return payload;
}

static bool cannot_write(char error[TRACE_ERROR_SIZE], int number)
{
    return trace_fail(error, "cannot write the summary: %s", g_strerror(number));
}

/* Drops what lies after the records that are known. */
static bool cut_file(struct pyramid *pyramid, char error[TRACE_ERROR_SIZE])
{
    return ftruncate(pyramid->fd, pyramid->size) == 0 || cannot_write(error, errno);
}

static bool append(struct pyramid *pyramid, struct node *node, const void *payload, size_t size,
                   char error[TRACE_ERROR_SIZE])
{
    struct cache_record *record = &node->record;

    if (size > MAX_PAYLOAD)
        return cannot_write(error, EFBIG);

    g_autofree char *bytes = g_malloc(sizeof(*record) + ZSTD_compressBound(size));
    char *stored = bytes + sizeof(*record);
    size_t stored_size = ZSTD_compress(stored, ZSTD_compressBound(size), payload, size, 1);
    if (ZSTD_isError(stored_size))
        return cannot_write(error, ENOMEM);
    record->size = size;
    record->stored_size = stored_size;
    record->payload_checksum = XXH3_64bits(stored, stored_size);
    record->checksum = checksum_of(pyramid, record);
    memcpy(bytes, record, sizeof(*record));

    size_t length = sizeof(*record) + stored_size;
    ssize_t written = pwrite(pyramid->fd, bytes, length, pyramid->size);
    if (written != (ssize_t)length)
        return cannot_write(error, written < 0 ? errno : ENOSPC);
    node->offset = pyramid->size + (off_t)sizeof(*record);
    pyramid->size += written;
    return true;
}

static void add_node(struct pyramid *pyramid, const struct node *node)
{
    g_mutex_lock(&pyramid->lock);
    g_array_append_vals(pyramid->levels[node->record.level], node, 1);
    g_mutex_unlock(&pyramid->lock);
}

static bool find_node(struct pyramid *pyramid, struct place place, struct node *node)
{
    g_mutex_lock(&pyramid->lock);

    bool found = place.index < pyramid->levels[place.level]->len;
    if (found)
        *node = g_array_index(pyramid->levels[place.level], struct node, place.index);
    g_mutex_unlock(&pyramid->lock);
    return found;
}

static bool restore_record(struct pyramid *pyramid, const struct node *node)
{
    const struct cache_record *record = &node->record;

    if (record->level != LEGEND_RECORD) {
        if (record->level < 0 || record->level >= PYRAMID_LEVELS ||
            !tile_head_is_valid(&record->head))
            return false;
        add_node(pyramid, node);
        return true;
    }

    char *text = read_payload(pyramid, node);
    json_auto_t *changes = text ? json_loadb(text, record->size, 0, NULL) : NULL;
    g_free(text);
    bool applied = changes && legend_apply(pyramid->legend, changes);
    if (applied)
        pyramid->saved_version = legend_size(pyramid->legend).version;
    return applied;
}

/* Keeps the records up to the first that is torn, damaged or of another trace. */
static bool restore(struct pyramid *pyramid, char error[TRACE_ERROR_SIZE])
{
    off_t file_size = lseek(pyramid->fd, 0, SEEK_END);
    struct node node;
    struct cache_record *record = &node.record;

    while (pread(pyramid->fd, record, sizeof(*record), pyramid->size) == sizeof(*record)) {
        node.offset = pyramid->size + (off_t)sizeof(*record);
        if (record->checksum != checksum_of(pyramid, record) || record->size > MAX_PAYLOAD ||
            record->stored_size > file_size - node.offset || !restore_record(pyramid, &node))
            break;
        pyramid->size = node.offset + record->stored_size;
    }
    return pyramid->size == file_size || cut_file(pyramid, error);
}

/* The file is about to be cut and written, and others may be able to write to its folder. */
static int open_own(const char *path)
{
    int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    struct stat status;

    if (fd >= 0 && (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_nlink != 1 ||
                    status.st_uid != geteuid() || flock(fd, LOCK_EX | LOCK_NB) != 0)) {
        close(fd);
        return -1;
    }
    return fd;
}

static int open_in_user_cache(const char *directory)
{
    g_autofree char *absolute = realpath(directory, NULL);
    g_autofree char *digest =
        g_compute_checksum_for_string(G_CHECKSUM_SHA256, absolute ?: directory, -1);
    g_autofree char *folder = g_build_filename(g_get_user_cache_dir(), "corering", NULL);
    g_autofree char *path = g_strdup_printf("%s/%.16s-" CACHE_NAME, folder, digest);

    return g_mkdir_with_parents(folder, 0700) == 0 ? open_own(path) : -1;
}

static int open_nameless(void)
{
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "corering-XXXXXX", NULL);
    int fd = mkostemp(path, O_CLOEXEC);

    if (fd >= 0)
        unlink(path);
    return fd;
}

struct pyramid *pyramid_open(const char *directory, uint64_t fingerprint, struct legend *legend,
                             char error[TRACE_ERROR_SIZE])
{
    g_autofree char *beside = g_build_filename(directory, CACHE_NAME, NULL);
    int fd = open_own(beside);

    if (fd < 0 && (fd = open_in_user_cache(directory)) < 0 && (fd = open_nameless()) < 0) {
        trace_fail(error, "cannot create a cache for %s, not even in %s: %s", directory,
                   g_get_tmp_dir(), g_strerror(errno));
        return NULL;
    }

    struct pyramid *pyramid = g_new0(struct pyramid, 1);
    pyramid->fd = fd;
    pyramid->seed = fingerprint + FORMAT_VERSION;
    pyramid->legend = legend;
    g_mutex_init(&pyramid->lock);
    for (int level = 0; level < PYRAMID_LEVELS; level++)
        pyramid->levels[level] = g_array_new(FALSE, FALSE, sizeof(struct node));
    if (!restore(pyramid, error))
        g_clear_pointer(&pyramid, pyramid_close);
    return pyramid;
}

void pyramid_close(struct pyramid *pyramid)
{
    for (int level = 0; level < PYRAMID_LEVELS; level++)
        g_array_unref(pyramid->levels[level]);
    g_mutex_clear(&pyramid->lock);
    close(pyramid->fd);
    g_free(pyramid);
}

bool pyramid_clear(struct pyramid *pyramid, uint64_t fingerprint, char error[TRACE_ERROR_SIZE])
{
    g_mutex_lock(&pyramid->lock);
    for (int level = 0; level < PYRAMID_LEVELS; level++) {
        g_array_set_size(pyramid->levels[level], 0);
        pyramid->trimmed[level] = 0;
    }
    pyramid->damaged = false;
    g_mutex_unlock(&pyramid->lock);
    pyramid->seed = fingerprint + FORMAT_VERSION;
    pyramid->size = 0;
    pyramid->saved_version = 0;
    return cut_file(pyramid, error);
}

static bool save_legend(struct pyramid *pyramid, char error[TRACE_ERROR_SIZE])
{
    if (legend_size(pyramid->legend).version == pyramid->saved_version)
        return true;

    json_auto_t *changes = legend_changes(pyramid->legend, pyramid->saved_version);
    g_autofree char *text = json_dumps(changes, JSON_COMPACT);
    if (!text)
        return cannot_write(error, ENOMEM);
    if (!append(pyramid, &(struct node){.record.level = LEGEND_RECORD}, text, strlen(text), error))
        return false;
    pyramid->saved_version = json_integer_value(json_object_get(changes, "version"));
    return true;
}

static bool add_tile(struct pyramid *pyramid, int level, const struct tile *tile,
                     char error[TRACE_ERROR_SIZE])
{
    struct node node = {.record = {.level = level, .head = tile->head}};

    if (!append(pyramid, &node, tile, tile_size(tile), error))
        return false;
    add_node(pyramid, &node);
    return true;
}

static bool add_parent(struct pyramid *pyramid, int level, char error[TRACE_ERROR_SIZE])
{
    struct place child = {level - 1, pyramid_count(pyramid, level) * PYRAMID_FANOUT};
    struct tile_head first = {0}, last = {0};
    struct draft draft;

    pyramid_head(pyramid, child, &first);
    pyramid_head(pyramid, (struct place){child.level, child.index + PYRAMID_FANOUT - 1}, &last);
    draft_start(&draft, first.from_ns, raster_shift_for(first.from_ns, last.to_ns, TILE_COLUMNS));
    for (int i = 0; i < PYRAMID_FANOUT; i++, child.index++) {
        struct tile *tile = pyramid_load(pyramid, child);

        if (tile)
            draft_add_tile(&draft, tile);
        g_free(tile);
    }

    g_autofree struct tile *parent = draft_finish(&draft, last.to_ns);
    return add_tile(pyramid, level, parent, error);
}

bool pyramid_add_leaf(struct pyramid *pyramid, const struct tile *leaf,
                      char error[TRACE_ERROR_SIZE])
{
    bool added = save_legend(pyramid, error) && add_tile(pyramid, 0, leaf, error);

    for (int level = 1; level < PYRAMID_LEVELS; level++) {
        while (added &&
               pyramid_count(pyramid, level) < pyramid_count(pyramid, level - 1) / PYRAMID_FANOUT)
            added = add_parent(pyramid, level, error);
    }
    return added;
}

/* Tiles without a parent stay: their totals make the metrics. So does the last leaf before
 * first_ns, for its values. */
void pyramid_trim(struct pyramid *pyramid, int64_t first_ns)
{
    uint64_t gone = pyramid_leaf_at(pyramid, first_ns);

    gone -= gone > 0;
    for (int level = 0; level + 1 < PYRAMID_LEVELS; level++, gone /= PYRAMID_FANOUT) {
        uint64_t end = MIN(gone, pyramid_count(pyramid, level + 1) * PYRAMID_FANOUT);
        uint64_t start = pyramid->trimmed[level];
        struct node node;

        g_mutex_lock(&pyramid->lock);
        pyramid->trimmed[level] = MAX(start, end);
        g_mutex_unlock(&pyramid->lock);
        for (uint64_t i = start; i < end && find_node(pyramid, (struct place){level, i}, &node);
             i++)
            fallocate(pyramid->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, node.offset,
                      node.record.stored_size);
    }
}

bool pyramid_is_damaged(struct pyramid *pyramid)
{
    return pyramid->damaged;
}

uint64_t pyramid_count(struct pyramid *pyramid, int level)
{
    g_mutex_lock(&pyramid->lock);
    uint64_t count = pyramid->levels[level]->len;
    g_mutex_unlock(&pyramid->lock);
    return count;
}

bool pyramid_head(struct pyramid *pyramid, struct place place, struct tile_head *head)
{
    struct node node;

    if (!find_node(pyramid, place, &node))
        return false;
    *head = node.record.head;
    return true;
}

uint64_t pyramid_leaf_at(struct pyramid *pyramid, int64_t time_ns)
{
    uint64_t low = 0, high = pyramid_count(pyramid, 0);
    struct tile_head head;

    while (low < high) {
        uint64_t middle = (low + high) / 2;

        if (pyramid_head(pyramid, (struct place){0, middle}, &head) && head.to_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct tile *pyramid_load(struct pyramid *pyramid, struct place place)
{
    struct node node;

    if (!find_node(pyramid, place, &node))
        return NULL;

    struct tile *tile = read_payload(pyramid, &node);
    if (tile && tile_is_valid(tile, node.record.size, legend_size(pyramid->legend)))
        return tile;
    g_free(tile);
    g_mutex_lock(&pyramid->lock);
    if (place.index >= pyramid->trimmed[place.level] &&
        place.index < pyramid->levels[place.level]->len)
        pyramid->damaged = true;
    g_mutex_unlock(&pyramid->lock);
    return NULL;
}

struct search {
    struct pyramid *pyramid;
    uint64_t leaf;
    bool backward;
    bool (*test)(const struct tile *tile, const void *wanted);
    const void *wanted;
};

static bool search_below(struct search *search, struct place place)
{
    uint64_t leaves = pyramid_leaves_below(place);
    uint64_t first = place.index * leaves;

    if (first >= pyramid_count(search->pyramid, 0) ||
        (search->backward ? first > search->leaf : first + leaves <= search->leaf))
        return false;
    if (place.index < pyramid_count(search->pyramid, place.level)) {
        g_autofree struct tile *tile = pyramid_load(search->pyramid, place);

        if (!tile || !search->test(tile, search->wanted))
            return false;
    }
    if (place.level == 0) {
        search->leaf = place.index;
        return true;
    }
    for (int i = 0; i < PYRAMID_FANOUT; i++) {
        struct place child = {place.level - 1, place.index * PYRAMID_FANOUT +
                                                   (search->backward ? PYRAMID_FANOUT - 1 - i : i)};

        if (search_below(search, child))
            return true;
    }
    return false;
}

bool pyramid_search(struct pyramid *pyramid, uint64_t *leaf, bool backward,
                    bool (*test)(const struct tile *tile, const void *wanted), const void *wanted)
{
    struct search search = {pyramid, *leaf, backward, test, wanted};
    bool found = search_below(&search, PYRAMID_ROOT);

    *leaf = search.leaf;
    return found;
}
