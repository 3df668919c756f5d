#include "libproducer/adapters/common/needed.h"

#include <string.h>

#include "libproducer/adapters/common/binding.h"

#define MAX_NEEDED 128

struct search {
    const char *symbol;
    const struct link_map *given, *found;
};

static bool defines(const struct link_map *object, const char *symbol)
{
    return loaded_symbol(object, symbol, NULL) && !binding_is_adapter(object);
}

static const struct link_map *object_named(const char *name)
{
    for (const struct link_map *object = _r_debug.r_map; object; object = object->l_next) {
        if (strcmp(name, object->l_name) == 0 || strcmp(name, basename(object->l_name)) == 0)
            return object;
        for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
            if (entry->d_tag == DT_SONAME && strcmp(name, loaded_string(object, entry)) == 0)
                return object;
        }
    }
    return NULL;
}

/* These two run inside dl_iterate_phdr(), which keeps the list of objects still. Its lock is not
 * the one that is held for constructors. */
static int search_below(struct dl_phdr_info *first, size_t size, void *given)
{
    struct search *search = given;
    const struct link_map *queue[MAX_NEEDED] = {search->given};

    (void)first, (void)size;
    for (size_t next = 0, count = 1; next < count; next++) {
        if (defines(queue[next], search->symbol)) {
            search->found = queue[next];
            break;
        }
        for (const ElfW(Dyn) *entry = queue[next]->l_ld; entry->d_tag != DT_NULL; entry++) {
            const struct link_map *needed =
                entry->d_tag == DT_NEEDED ? object_named(loaded_string(queue[next], entry)) : NULL;

            for (size_t i = 0; needed && i < count; i++)
                needed = queue[i] == needed ? NULL : needed;
            if (needed && count < MAX_NEEDED)
                queue[count++] = needed;
        }
    }
    return 1;
}

static int search_anywhere(struct dl_phdr_info *first, size_t size, void *given)
{
    struct search *search = given;

    (void)first, (void)size;
    for (const struct link_map *object = _r_debug.r_map; object && !search->found;
         object = object->l_next) {
        if (object != search->given && defines(object, search->symbol))
            search->found = object;
    }
    return 1;
}

const struct link_map *needed_by(const struct link_map *user, const char *symbol)
{
    struct search search = {symbol, user, NULL};

    if (user)
        dl_iterate_phdr(search_below, &search);
    return search.found;
}

const struct link_map *needed_anywhere(const char *symbol, const struct link_map *except)
{
    struct search search = {symbol, except, NULL};

    dl_iterate_phdr(search_anywhere, &search);
    return search.found;
}
