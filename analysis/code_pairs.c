#include "analysis/code_pairs.h"

#include <string.h>

#include "analysis/json.h"

/* What may end a name: "(heat.c:42)", "(heat+0x1a40)", a bare line or offset, or the number that a
 * compiler gives the body of a parallel region. A program's own "ask (db:80)" holds no place. */
#define SOURCE "\\.(?i:c|cc|cpp|cxx|c\\+\\+|h|hh|hpp|hxx|inc|f|for|f\\d\\d|cu|rs|go|py)"
#define OFFSET "\\+0x[[:xdigit:]]+"
#define PLACE                                                                                      \
    "(?: \\([^()]+(?:" SOURCE ":\\d+|" OFFSET ")\\)|" SOURCE "\\K:\\d+|" OFFSET                    \
    "|(?<=\\._omp_fn|\\.omp_outlined\\.)\\.\\d+)$"

/* The names that differ only in their place. */
struct family {
    GPtrArray *members[SIDES];
};

static void free_family(void *data)
{
    struct family *family = data;

    g_ptr_array_unref(family->members[BEFORE]);
    g_ptr_array_unref(family->members[AFTER]);
    g_free(family);
}

static void add_members(GHashTable *families, const GRegex *place, const json_t *rows,
                        enum side side)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *name = string_at(json_array_get(rows, i), "name");
        g_autofree char *stem = g_regex_replace_literal(place, name, -1, 0, "", 0, NULL);
        const char *key = stem ? stem : name;
        struct family *family = g_hash_table_lookup(families, key);

        if (!family) {
            family = g_new(struct family, 1);
            *family = (struct family){{g_ptr_array_new(), g_ptr_array_new()}};
            g_hash_table_insert(families, g_strdup(key), family);
        }
        g_ptr_array_add(family->members[side], (void *)name);
    }
}

/* By file, and then by line or offset. */
static int compare_places(const void *left, const void *right)
{
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    const char *a_offset = g_strrstr(a, "+0x"), *b_offset = g_strrstr(b, "+0x");

    if (!a_offset || !b_offset)
        return a_offset ? 1 : b_offset ? -1 : strverscmp(a, b);

    guint64 first = g_ascii_strtoull(a_offset + 1, NULL, 16);
    guint64 second = g_ascii_strtoull(b_offset + 1, NULL, 16);
    return first == second ? strcmp(a, b) : first < second ? -1 : 1;
}

/* An edit keeps the order of a function's places. If it has added or removed one, nothing tells
 * which, so they are taken together. */
static void pair_members(struct code_pairs *pairs, const char *stem, struct family *family)
{
    GPtrArray *before = family->members[BEFORE], *after = family->members[AFTER];

    if (before->len == 0 || after->len == 0)
        return;
    g_ptr_array_sort(before, compare_places);
    g_ptr_array_sort(after, compare_places);
    for (enum side side = BEFORE; side < SIDES; side++) {
        for (guint i = 0; i < family->members[side]->len; i++)
            g_hash_table_insert(pairs->names[side], family->members[side]->pdata[i],
                                g_strdup(before->len == after->len ? after->pdata[i] : stem));
    }
}

struct code_pairs code_pairs_find(const json_t *before, const json_t *after)
{
    g_autoptr(GRegex) place = g_regex_new(PLACE, 0, 0, NULL);
    g_autoptr(GHashTable) families =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_family);
    struct code_pairs pairs;
    GHashTableIter iterator;
    void *stem, *family;

    for (enum side side = BEFORE; side < SIDES; side++) {
        pairs.names[side] = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
        add_members(families, place, side == BEFORE ? before : after, side);
    }
    g_hash_table_iter_init(&iterator, families);
    while (g_hash_table_iter_next(&iterator, &stem, &family))
        pair_members(&pairs, stem, family);
    return pairs;
}

const char *code_pairs_name(const struct code_pairs *pairs, enum side side, const char *name)
{
    return g_hash_table_lookup(pairs->names[side], name) ?: name;
}

void code_pairs_clear(struct code_pairs *pairs)
{
    g_hash_table_unref(pairs->names[BEFORE]);
    g_hash_table_unref(pairs->names[AFTER]);
}
