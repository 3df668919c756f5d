/* Arrays by index, which grow as needed and so may move. What is new in them is all zeros. */
#ifndef LIBTRACE_INCLUDE_ARRAYS_H
#define LIBTRACE_INCLUDE_ARRAYS_H

#include <glib.h>

#define ZEROED_ARRAY(type) g_array_new(FALSE, TRUE, sizeof(type))
#define ELEMENT(array, type, index) (&((type *)grown(array, index))[index])

/* Declares an array of zeros that lasts to the end of the block. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a type takes none. */
#define SCRATCH(type, name, count)                                                                 \
    g_autoptr(GArray) name##_owner = g_array_set_size(ZEROED_ARRAY(type), (guint)(count));         \
    type *name = (type *)(void *)name##_owner->data
/* NOLINTEND(bugprone-macro-parentheses) */

static inline void *grown(GArray *array, guint index)
{
    if (G_UNLIKELY(index >= array->len))
        g_array_set_size(array, index + 1);
    return array->data;
}

static inline void **pointer_at(GPtrArray *array, guint index)
{
    if (G_UNLIKELY(index >= array->len))
        g_ptr_array_set_size(array, (int)index + 1);
    return &array->pdata[index];
}

#endif
