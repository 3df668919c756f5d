#include "libproducer/adapters/functions/namesakes.h"

#include "libproducer/adapters/common/binding.h"
#include "libproducer/adapters/common/code.h"

#define MAX_SHARED 4096

/* It only grows, under the loader's lock. An address that has been unloaded costs only time. */
static const void *_Atomic shared[MAX_SHARED];

static const void *_Atomic *place_of(const void *address)
{
    size_t index = 0;

    while (index < MAX_SHARED && shared[index] && shared[index] != address)
        index++;
    return index < MAX_SHARED ? &shared[index] : NULL;
}

bool namesakes_share(const void *address)
{
    const void *_Atomic *place = place_of(address);

    return place && *place == address;
}

/* The object's own function, if the reference leads to another of that name. A weak one, such as a
 * template, is a copy of the same function. */
static const void *hidden_function(const struct loaded_reference *reference)
{
    const ElfW(Sym) *own =
        reference->is_call ? NULL : loaded_symbol(reference->object, reference->symbol, NULL);

    if (!own || own->st_info != ELF64_ST_INFO(STB_GLOBAL, STT_FUNC))
        return NULL;

    const struct link_map *other = loaded_holding(*reference->word);

    return other && other != reference->object && loaded_symbol(other, reference->symbol, NULL)
               ? (const void *)(reference->object->l_addr + own->st_value)
               : NULL;
}

static bool note_if_shared(const struct loaded_reference *reference)
{
    const void *_Atomic *place = hidden_function(reference) ? place_of(*reference->word) : NULL;

    if (place) {
        *place = *reference->word;
        code_remember((uintptr_t)*reference->word, NULL);
    }
    return false;
}

static bool is_hook(const struct loaded_reference *reference)
{
    return loaded_same_name(reference->symbol, "__cyg_profile_func_enter");
}

void adapter_meet(const struct link_map *object)
{
    if (loaded_visit_references(object, is_hook))
        loaded_visit_references(object, note_if_shared);
}

/* The address that is given, and then the function that it stands for. */
static THREAD_LOCAL const void *sought;

static bool find_hidden(const struct loaded_reference *reference)
{
    const void *own = *reference->word == sought ? hidden_function(reference) : NULL;

    if (own)
        sought = own;
    return own;
}

const void *namesake_at(const void *address, const void *site)
{
    const struct link_map *object = loaded_holding(site);
    const void *interrupted = sought;

    sought = address;
    if (object)
        loaded_visit_references(object, find_hidden);
    address = sought;
    sought = interrupted;
    return address;
}
