/*
 * GLib 2.56, which RHEL 8 has, and the few later calls that we use. Any other later call is a
 * warning. These stand in on every GLib, so that the tests cover them.
 */
#ifndef COMPAT_GLIB_H
#define COMPAT_GLIB_H

#define GLIB_VERSION_MIN_REQUIRED GLIB_VERSION_2_56
#define GLIB_VERSION_MAX_ALLOWED GLIB_VERSION_2_56
#include_next <glib.h>
#include <stdlib.h>
#include <string.h>

#define g_aligned_alloc0 compat_aligned_alloc0
static inline void *g_aligned_alloc0(size_t count, size_t size, size_t alignment)
{
    void *block = NULL;

    if (__builtin_mul_overflow(count, size, &size) ||
        posix_memalign(&block, alignment, size) != 0 || !block)
        g_error("out of memory");
    return memset(block, 0, size);
}
#define g_aligned_free free

#define g_memdup2 compat_memdup2
static inline void *g_memdup2(const void *bytes, size_t size)
{
    return bytes && size ? memcpy(g_malloc(size), bytes, size) : NULL;
}

/* The copy is not zero-terminated. It is always cleared when it grows, as ELEMENT() needs. */
#define g_array_copy compat_array_copy
static inline GArray *g_array_copy(GArray *array)
{
    GArray *copy = g_array_sized_new(FALSE, TRUE, g_array_get_element_size(array), array->len);

    return g_array_append_vals(copy, array->data, array->len);
}

#define g_ptr_array_extend compat_ptr_array_extend
static inline void g_ptr_array_extend(GPtrArray *array, GPtrArray *more, GCopyFunc copy, void *data)
{
    for (unsigned i = 0; i < more->len; i++)
        g_ptr_array_add(array, copy ? copy(more->pdata[i], data) : more->pdata[i]);
}

#define g_queue_clear_full compat_queue_clear_full
static inline void g_queue_clear_full(GQueue *queue, GDestroyNotify destroy)
{
    for (GList *link = queue->head; link && destroy; link = link->next)
        destroy(link->data);
    g_queue_clear(queue);
}

#define g_hash_table_steal_extended compat_hash_table_steal_extended
static inline gboolean g_hash_table_steal_extended(GHashTable *table, const void *sought,
                                                   void **key, void **value)
{
    void *found_key = NULL, *found_value = NULL;

    g_hash_table_lookup_extended(table, sought, &found_key, &found_value);
    if (key)
        *key = found_key;
    if (value)
        *value = found_value;
    return g_hash_table_steal(table, sought);
}

/* `old` must not be empty. */
#define g_string_replace compat_string_replace
static inline void g_string_replace(GString *text, const char *old, const char *with, unsigned most)
{
    char **parts = g_strsplit(text->str, old, most ? (int)most + 1 : -1);
    char *joined = g_strjoinv(with, parts);

    g_string_assign(text, joined);
    g_free(joined);
    g_strfreev(parts);
}

#define GStrvBuilder GPtrArray
#define glib_autoptr_cleanup_GStrvBuilder glib_autoptr_cleanup_GPtrArray
#define GStrvBuilder_autoptr GPtrArray_autoptr
#define g_strv_builder_new() g_ptr_array_new_with_free_func(g_free)
#define g_strv_builder_unref g_ptr_array_unref
#define g_strv_builder_add(builder, word) g_ptr_array_add(builder, g_strdup(word))
#define g_strv_builder_add_many(builder, ...)                                                      \
    g_strv_builder_addv(builder, (const char *[]){__VA_ARGS__})

#define g_strv_builder_addv compat_strv_builder_addv
static inline void g_strv_builder_addv(GPtrArray *builder, const char **words)
{
    for (; *words; words++)
        g_strv_builder_add(builder, *words);
}

#define g_strv_builder_end compat_strv_builder_end
static inline char **g_strv_builder_end(GPtrArray *builder)
{
    g_ptr_array_add(builder, NULL);

    char **words = g_strdupv((char **)builder->pdata);

    g_ptr_array_set_size(builder, 0);
    return words;
}

#endif
