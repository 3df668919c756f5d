#include "libread/column.h"

#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "libtrace/include/text.h"

enum { RECENT_BITS = 12 };

struct recent {
    const void *key;
    int32_t code;
};

static enum cr_column_type type_of(enum source source)
{
    switch (source) {
    case FROM_INT64:
        return CR_COLUMN_INT64;
    case FROM_UINT64:
        return CR_COLUMN_UINT64;
    case FROM_DOUBLE:
        return CR_COLUMN_DOUBLE;
    case FROM_NAME:
    case FROM_TEXT:
    case FROM_PASSING_TEXT:
    case FROM_OBJECT:
    case FROM_HOST:
    case FROM_JOB:
        return CR_COLUMN_TEXT;
    default:
        return CR_COLUMN_INT32;
    }
}

/* Arguments are long, and g_str_hash() takes a byte at a time. */
static guint hash_text(const void *text)
{
    return (guint)XXH3_64bits(text, strlen(text));
}

struct column *column_new(const struct column_plan *plan)
{
    struct column *column = g_new0(struct column, 1);

    column->plan = plan;
    column->public = (struct cr_column){.name = plan->name, .type = type_of(plan->source)};
    if (column->public.type == CR_COLUMN_TEXT) {
        column->texts = g_ptr_array_new();
        column->copies = g_string_chunk_new(1 << 14);
        column->codes = g_hash_table_new(hash_text, g_str_equal);
        column->recent = g_new0(struct recent, 1 << RECENT_BITS);
        column->by_index = ZEROED_ARRAY(int32_t);
    }
    return column;
}

void column_free(struct column *column)
{
    g_clear_pointer(&column->texts, g_ptr_array_unref);
    g_clear_pointer(&column->copies, g_string_chunk_free);
    g_clear_pointer(&column->codes, g_hash_table_unref);
    g_clear_pointer(&column->by_index, g_array_unref);
    g_free(column->recent);
    g_free(column->values.data);
    g_free(column->earlier.data);
    g_free(column);
}

void column_empty(struct column *column)
{
    const struct values full = column->values;

    column->values = column->earlier;
    column->earlier = full;
    if (!column->public.text_count)
        return;
    g_ptr_array_set_size(column->texts, 0);
    g_string_chunk_clear(column->copies);
    g_hash_table_remove_all(column->codes);
    memset(column->recent, 0, sizeof(struct recent) << RECENT_BITS);
    g_array_set_size(column->by_index, 0);
    column->public.text_count = column->text_bytes = 0;
}

void *column_take_values(struct column *column)
{
    column->public.values = NULL;
    return g_steal_pointer(&column->values.data);
}

static int32_t code_of_valid(struct column *column, const char *text)
{
    void *code;

    if (g_hash_table_lookup_extended(column->codes, text, NULL, &code))
        return GPOINTER_TO_INT(code);

    char *copy = g_string_chunk_insert(column->copies, text);
    g_hash_table_insert(column->codes, copy, GUINT_TO_POINTER(column->texts->len));
    g_ptr_array_add(column->texts, copy);
    column->text_bytes += strlen(copy);
    column->public.texts = (const char *const *)column->texts->pdata;
    return (int32_t)column->public.text_count++;
}

static int32_t code_of(struct column *column, const char *text)
{
    /* Escapes keep texts apart that differ only in their invalid bytes. */
    g_autofree char *escaped = g_utf8_validate(text, -1, NULL) ? NULL : text_for_terminal(text);

    return code_of_valid(column, escaped ?: text);
}

static inline int32_t code_of_lasting(struct column *column, const char *text)
{
    struct recent *recent =
        &column->recent[(uint64_t)(uintptr_t)text * 0x9e3779b97f4a7c15 >> (64 - RECENT_BITS)];

    if (G_UNLIKELY(recent->key != text))
        *recent = (struct recent){text, code_of(column, text)};
    return recent->code;
}

static inline int32_t code_of_name(struct column *column, const struct trace_name *name)
{
    int32_t *known = ELEMENT(column->by_index, int32_t, name ? name->index + 1 : 0);

    if (G_UNLIKELY(!*known))
        *known = 1 + code_of(column, name ? name->text : "");
    return *known - 1;
}

static void reserve(struct column *column, size_t rows)
{
    enum cr_column_type type = column->public.type;
    size_t size = type == CR_COLUMN_INT32 || type == CR_COLUMN_TEXT ? 4 : 8;

    struct values *values = &column->values;

    if (!values->data || rows > values->capacity) {
        /* Pages that no row reaches cost nothing. */
        size_t capacity = 2 * MAX(rows, BATCH_ROWS);
        void *data = g_try_realloc_n(values->data, capacity, size);

        if (!data)
            out_of_memory();
        *values = (struct values){data, capacity};
    }
    column->public.values = values->data;
}

#define FILL(array, value)                                                                         \
    do {                                                                                           \
        _Pragma("GCC unroll 4") for (size_t row = filled; row < end;                               \
                                     row++, cell += stride)(array)[row] = (value);                 \
    } while (0)

/* For columns in which most rows repeat the one before. */
#define FILL_ON_CHANGE(key, value)                                                                 \
    do {                                                                                           \
        const void *last = NULL;                                                                   \
        int32_t same = 0;                                                                          \
        FILL(narrow, G_LIKELY((key) == last) ? same : (last = (key), same = (value)));             \
    } while (0)

void column_fill(struct column *column, size_t filled, const struct scan *scan)
{
    if (!scan->row_count)
        return;

    const union cell *cell = scan->cells + column->plan->cell;
    const size_t stride = scan->table->cell_count, end = filled + scan->row_count;
    reserve(column, end);

    int32_t *narrow = column->values.data;
    int64_t *wide = column->values.data;
    double *reals = column->values.data;
    switch (column->plan->source) {
    case FROM_INT32:
        FILL(narrow, (int32_t)cell->number);
        break;
    case FROM_INT64:
    case FROM_UINT64:
        FILL(wide, cell->number);
        break;
    case FROM_DOUBLE:
        FILL(reals, cell->real);
        break;
    case FROM_NAME:
        FILL(narrow, code_of_name(column, cell->name));
        break;
    case FROM_TEXT:
        FILL_ON_CHANGE(cell->text, code_of_lasting(column, cell->text));
        break;
    case FROM_PASSING_TEXT:
        FILL_ON_CHANGE(cell->text,
                       *cell->text ? code_of(column, cell->text) : code_of_lasting(column, ""));
        break;
    case FROM_OBJECT:
        FILL_ON_CHANGE(cell->text, *cell->text ? code_of_valid(column, cell->text)
                                               : code_of_lasting(column, "{}"));
        break;
    case FROM_HOST:
        FILL_ON_CHANGE(cell->thread->process->stream,
                       code_of_lasting(column, cell->thread->process->stream->host));
        break;
    case FROM_JOB: /* Until column_seal(). */
        FILL(narrow, (int32_t)cell->thread->process->index);
        break;
    case FROM_RANK:
        FILL(narrow, cell->thread->process->rank);
        break;
    case FROM_PID:
        FILL(narrow, cell->thread->process->pid);
        break;
    case FROM_TID:
        FILL(narrow, cell->thread->tid);
        break;
    case FROM_WORKER:
        FILL(narrow, cell->thread->worker);
        break;
    }
}

static int32_t code_of_job(struct column *column, struct scan *scan, uint32_t process)
{
    uint32_t id =
        job_ids_of(&scan->job_ids, trace_process_at(replay_reader(scan->replay), process));
    char text[16] = "";

    if (id)
        snprintf(text, sizeof text, TRACE_JOB_FORMAT, id);
    return code_of(column, text);
}

void column_seal(struct column *column, size_t filled, struct scan *scan)
{
    int32_t *values = column->values.data, process = -1, code = 0;

    if (column->plan->source != FROM_JOB)
        return;
    job_ids_next_batch(&scan->job_ids);
    for (size_t row = 0; row < filled; row++) {
        if (values[row] != process) {
            int32_t *known = ELEMENT(column->by_index, int32_t, (uint32_t)values[row]);

            process = values[row];
            *known = *known ?: 1 + code_of_job(column, scan, (uint32_t)process);
            code = *known - 1;
        }
        values[row] = code;
    }
}
