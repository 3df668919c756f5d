/* The public calls that make names. */
#include "libproducer/record.h"
#include "shm-layout/text.h"

enum { MAX_NUMBERED = 65536 };

_Static_assert(CR_MAX_NAME_BYTES == SHM_MAX_NAME_BYTES && CR_MAX_TEXT_BYTES == SHM_MAX_TEXT_BYTES,
               "the header states the limits");

static _Atomic(cr_name) numbered[MAX_NUMBERED];

/* Out of line: a signal handler's stack may be small, and long names are rare. */
static __attribute__((noinline)) uint16_t keep_cut(const char *text)
{
    char cut[SHM_MAX_NAME_BYTES + 1];
    char *end = cut + shm_copy_text(cut, text, SHM_MAX_NAME_BYTES - strlen("#4294967295..."));

    /* A hash of the whole text keeps apart names that differ only after the cut. */
    end = shm_put_decimal(stpcpy(end, "#"), shm_hash_text(text, strlen(text)));
    return names_keep(cut, stpcpy(end, "...") - cut);
}

cr_name cr_intern(const char *text)
{
    if (process_attach() == NOT_TRIED)
        return &name_undecided;
    if (!text)
        return &name_never_on;
    size_t length = strnlen(text, SHM_MAX_NAME_BYTES + 1);
    return names_get(length > SHM_MAX_NAME_BYTES ? keep_cut(text) : names_keep(text, length));
}

cr_name cr_label(unsigned id, const char *text)
{
    cr_name name = cr_intern(text);

    /* [numbered] Pairs with cr_numbered(), as [site] does in the header. */
    if (id < MAX_NUMBERED && name != &name_undecided)
        atomic_store_explicit(&numbered[id], name, memory_order_release);
    return name;
}

cr_name cr_numbered(unsigned id)
{
    /* [numbered] Pairs with cr_label(). */
    cr_name name =
        id < MAX_NUMBERED ? atomic_load_explicit(&numbered[id], memory_order_acquire) : 0;
    char text[16] = "#";

    if (name)
        return name;
    *shm_put_decimal(text + 1, id) = '\0';
    return cr_label(id, text);
}

cr_name cr_classify(cr_name name, enum cr_activity activity)
{
    if (!name_is_real(name))
        return name;
    name_keep_activity(name, (uint8_t)activity);
    if (process_attach() != ATTACHED)
        return name;

    const struct shm_table *names = &session()->names;
    struct shm_entry *entry =
        &names->entries[SHM_TAG_NAME(entry_of(name)->tag) & (names->capacity - 1)];
    /* Every thread reads this cache line at every event, so it is written only to change it. */
    if (atomic_load_explicit(&entry->activity, memory_order_relaxed) != activity)
        atomic_store_explicit(&entry->activity, (uint8_t)activity, memory_order_relaxed);
    return name;
}
