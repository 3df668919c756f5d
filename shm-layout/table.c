#include "shm-layout/table.h"

#include "shm-layout/kinds.h"
#include "shm-layout/rules.h"
#include "shm-layout/text.h"

static bool entry_holds(const struct shm_table *table, const struct shm_entry *entry, uint32_t hash,
                        const char *text, size_t length)
{
    uint32_t offset = SHM_ONCE(entry->offset);

    return entry->hash == hash && entry->size == length + 1 &&
           offset + (uint64_t)length < table->text_size &&
           memcmp(table->text + offset, text, length) == 0;
}

/* Takes `amount` from a counter that must not pass `limit`. Returns the start, or -1. */
static int64_t take(_Atomic uint32_t *used, uint32_t amount, uint32_t limit)
{
    uint32_t start = atomic_load(used);

    do
        if ((uint64_t)start + amount > limit)
            return -1;
    while (!atomic_compare_exchange_weak(used, &start, start + amount));
    return start;
}

static struct shm_entry *add_entry(const struct shm_table *table, uint32_t hash, const char *text,
                                   size_t length)
{
    if (shm_table_count(table) == table->capacity)
        return NULL;
    int64_t offset = take(&table->counts->text_bytes, length + 1, table->text_size);
    int64_t id = offset < 0 ? -1 : take(&table->counts->entries, 1, table->capacity);
    if (id < 0)
        return NULL;

    struct shm_entry *entry = &table->entries[id];
    shm_share_bytes(table->text + offset, text, length);
    entry->tag = SHM_TAG(0, id, 0, 0);
    entry->offset = (uint32_t)offset;
    entry->hash = hash;
    /* [entry] Pairs with shm_table_copy_text(). [rules] Precedes the epoch in shm_rules_judge(). */
    atomic_store(&entry->size, length + 1);
    return entry;
}

struct shm_entry *shm_table_intern(const struct shm_table *table, const char *bytes, size_t length,
                                   void (*prepare)(const void *context, struct shm_entry *entry),
                                   const void *context)
{
    uint32_t hash = shm_hash_text(bytes, length), mask = 2 * table->capacity - 1;
    struct shm_entry *fresh = NULL;

    for (uint32_t probe = 0; probe <= mask; probe++) {
        _Atomic uint32_t *bucket = &table->buckets[(hash + probe) & mask];
        /* [entry] Pairs with the exchange below. */
        uint32_t held = atomic_load(bucket);

        if (held == 0) {
            if (!fresh) {
                fresh = add_entry(table, hash, bytes, length);
                if (!fresh)
                    break;
                if (prepare)
                    prepare(context, fresh);
            }
            /* [entry] Pairs with the load above. */
            if (atomic_compare_exchange_strong(bucket, &held, fresh - table->entries + 1))
                return fresh;
        }
        if (held <= table->capacity &&
            entry_holds(table, &table->entries[held - 1], hash, bytes, length))
            return &table->entries[held - 1];
    }
    atomic_fetch_add(&table->counts->overflows, 1);
    return NULL;
}

int64_t shm_table_keep(const struct shm_table *table, const void *bytes, size_t size)
{
    int64_t offset = take(&table->counts->text_bytes, size, table->text_size);

    if (offset < 0)
        atomic_fetch_add(&table->counts->overflows, 1);
    else
        memcpy(table->text + offset, bytes, size);
    return offset;
}

struct new_name {
    const struct shm_segment *segment;
    const char *text;
};

static void judge(const void *context, struct shm_entry *entry)
{
    const struct new_name *name = context;

    shm_rules_judge(name->segment, entry, name->text);
}

struct shm_entry *shm_intern_name(const struct shm_segment *segment, const char *text,
                                  size_t length)
{
    return shm_table_intern(&segment->names, text, length, judge,
                            &(struct new_name){segment, text});
}

struct shm_entry *shm_intern_kind(const struct shm_segment *segment, const char *text,
                                  size_t length)
{
    return shm_table_intern(&segment->kinds, text, length, NULL, NULL);
}

static void clear(const struct shm_table *table)
{
    memset(table->entries, 0, table->capacity * sizeof *table->entries);
    memset(table->buckets, 0, 2 * sizeof *table->buckets * table->capacity);
    memset(table->counts, 0, sizeof *table->counts);
}

void shm_tables_reset(struct shm_segment *segment)
{
    static const char *const names[] = {
        [SHM_NO_NAME] = "", [SHM_OVERFLOW_NAME] = "(too many names)"};

    atomic_store(&segment->header->mirrors_used, 0);
    clear(&segment->names);
    clear(&segment->kinds);
    memset(segment->code_words, 0, segment->names.capacity * sizeof *segment->code_words);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        shm_intern_name(segment, names[i], strlen(names[i]));
    for (unsigned i = 0; i < SHM_BUILTIN_KINDS; i++)
        shm_intern_kind(segment, shm_builtin_kinds[i], strlen(shm_builtin_kinds[i]));
}

uint32_t shm_table_count(const struct shm_table *table)
{
    uint32_t count = atomic_load(&table->counts->entries);

    return count < table->capacity ? count : table->capacity;
}

int shm_table_copy_text(const struct shm_table *table, uint32_t id, char *to, size_t capacity)
{
    if (id >= table->capacity)
        return -1;
    /* [entry] Pairs with add_entry(). */
    uint32_t size = atomic_load(&table->entries[id].size);
    uint32_t offset = SHM_ONCE(table->entries[id].offset);
    if (size == 0 || size > capacity || (uint64_t)offset + size > table->text_size)
        return -1;
    memcpy(to, table->text + offset, size - 1);
    to[size - 1] = '\0';
    return (int)strlen(to);
}
