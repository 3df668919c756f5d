#include "export/common/dictionary.h"

#include <string.h>

enum { FORGET_AT_BYTES = 16 << 20, BYTES_PER_ENTRY = 64 };

uint32_t dictionary_number(struct dictionary *dictionary, const char *text)
{
    void *number;

    if (dictionary->forgetful && dictionary->bytes > FORGET_AT_BYTES)
        dictionary_clear(dictionary);
    if (!dictionary->numbers) {
        dictionary->numbers = g_hash_table_new(g_str_hash, g_str_equal);
        dictionary->texts = g_ptr_array_new_with_free_func(g_free);
    }
    if (g_hash_table_lookup_extended(dictionary->numbers, text, NULL, &number))
        return GPOINTER_TO_UINT(number);

    char *copy = g_strdup(text);
    g_ptr_array_add(dictionary->texts, copy);
    g_hash_table_insert(dictionary->numbers, copy, GUINT_TO_POINTER(dictionary->count));
    dictionary->bytes += strlen(text) + BYTES_PER_ENTRY;
    return dictionary->count++;
}

struct owner {
    const char *kind;
    size_t name_length; /* Tells "load" with its kind added from a name that is "load (gauge)". */
};

uint32_t dictionary_number_by_kind(struct dictionary *dictionary, const char *name,
                                   const char *kind)
{
    const struct owner wanted = {kind, strlen(name)};
    g_autofree char *longer = NULL;

    for (;;) {
        uint32_t number = dictionary_number(dictionary, longer ? longer : name);

        if (!dictionary->owners)
            dictionary->owners = g_array_new(FALSE, FALSE, sizeof(struct owner));
        if (number == dictionary->owners->len)
            g_array_append_val(dictionary->owners, wanted);

        const struct owner *owner = &g_array_index(dictionary->owners, struct owner, number);
        if (owner->name_length == wanted.name_length && strcmp(owner->kind, kind) == 0)
            return number;
        g_free(longer);
        longer = g_strdup_printf("%s (%s)", dictionary_text(dictionary, number), kind);
    }
}

const char *dictionary_text(const struct dictionary *dictionary, uint32_t number)
{
    return dictionary->texts->pdata[number];
}

void dictionary_clear(struct dictionary *dictionary)
{
    g_clear_pointer(&dictionary->numbers, g_hash_table_unref);
    g_clear_pointer(&dictionary->texts, g_ptr_array_unref);
    g_clear_pointer(&dictionary->owners, g_array_unref);
    dictionary->bytes = 0;
}
