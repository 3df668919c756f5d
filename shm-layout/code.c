#include "shm-layout/code.h"

#include "shm-layout/mirrors.h"
#include "shm-layout/rules.h"
#include "shm-layout/table.h"

struct asker {
    const struct shm_segment *segment;
    uint32_t pid;
};

static void ask(const void *context, struct shm_entry *entry)
{
    const struct asker *asker = context;

    shm_rules_judge(asker->segment, entry, NULL);
    /* [code] Pairs with shm_code_word(). After the state, or ours could overwrite collectord's. */
    atomic_store(&asker->segment->code_words[entry - asker->segment->names.entries],
                 SHM_CODE_ASKED | (asker->pid & SHM_CODE_VALUE));
}

struct shm_entry *shm_intern_code(const struct shm_segment *segment, const void *entry,
                                  size_t length, uint32_t pid)
{
    return shm_table_intern(&segment->names, entry, length, ask, &(struct asker){segment, pid});
}

bool shm_is_plain_name(const struct shm_table *names, uint32_t id)
{
    /* [entry] Pairs with add_entry() in table.c. */
    uint32_t size = atomic_load(&names->entries[id].size);
    uint32_t offset = SHM_ONCE(names->entries[id].offset);

    return size == 1 || (size && (offset >= names->text_size || names->text[offset]));
}

/* Returns its sort, if it has at least `least` bytes and fits. */
static enum shm_code_sort copy_entry(const struct shm_segment *segment, uint32_t id, void *to,
                                     size_t least, size_t capacity)
{
    const struct shm_table *names = &segment->names;

    if (id >= names->capacity || !shm_code_word(segment, id))
        return SHM_NOT_CODE;
    /* So that the last string has an end, however short the entry turns out to be. */
    memset(to, 0, least + 1);
    return shm_table_copy_text(names, id, to, capacity) == 0 ? ((uint8_t *)to)[1] : SHM_NOT_CODE;
}

bool shm_copy_object(const struct shm_segment *segment, uint32_t id, struct shm_object *object)
{
    return copy_entry(segment, id, object, offsetof(struct shm_object, path), sizeof *object) ==
               SHM_CODE_OBJECT &&
           object->build_id_size <= SHM_MAX_BUILD_ID_BYTES;
}

bool shm_copy_code(const struct shm_segment *segment, uint32_t id, struct shm_code *code)
{
    struct shm_code copy;
    enum shm_code_sort sort =
        copy_entry(segment, id, &copy, offsetof(struct shm_code, label), sizeof copy);

    if (sort != SHM_CODE_FUNCTION && sort != SHM_CODE_SITE)
        return false;
    *code = copy;
    return true;
}

static bool copy_answer(const struct shm_table *names, uint32_t place, struct shm_name *name)
{
    const size_t header_size = offsetof(struct shm_name, text);

    if (place + header_size >= names->text_size)
        return false;
    size_t room = names->text_size - place - header_size;
    size_t length = strnlen(names->text + place + header_size,
                            room < SHM_MAX_NAME_BYTES ? room : SHM_MAX_NAME_BYTES);
    memcpy(name, names->text + place, header_size + length);
    name->text[length] = '\0';
    return name->plain_length <= name->own_length && name->own_length <= strlen(name->text);
}

bool shm_copy_name(const struct shm_segment *segment, uint32_t id, struct shm_name *name)
{
    const uint32_t word = id < segment->names.capacity ? shm_code_word(segment, id) : 0;

    if (word && !(word & SHM_CODE_ANSWERED))
        return false;
    if (word & SHM_CODE_VALUE)
        return copy_answer(&segment->names, word & SHM_CODE_VALUE, name);
    int length = shm_table_copy_text(&segment->names, word ? SHM_OVERFLOW_NAME : id, name->text,
                                     sizeof name->text);
    name->plain_length = name->own_length = length;
    return length > 0 || (length == 0 && shm_is_plain_name(&segment->names, id));
}

void shm_answer(const struct shm_segment *segment, uint32_t id, const struct shm_name *name)
{
    _Atomic uint32_t *word = &segment->code_words[id];
    uint32_t answer = SHM_CODE_ASKED | SHM_CODE_ANSWERED;

    if (name) {
        int64_t place = shm_table_keep(&segment->names, name,
                                       offsetof(struct shm_name, text) + strlen(name->text) + 1);

        answer |= place > 0 ? place : 0;
        answer |= shm_rules_judge_code(segment, id, name) ? SHM_CODE_STRUCK : 0;
        if (atomic_load(&segment->names.entries[id].state) != SHM_NAME_ON)
            shm_mirrors_update(segment);
    }
    /* [code] Pairs with shm_code_word(). */
    if (atomic_exchange(word, answer) & SHM_CODE_AWAITED)
        shm_futex_wake(word, INT_MAX);
}
