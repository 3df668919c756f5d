/* A reader as an Arrow stream. A consumer may move any child out of its parent, and keep it after
 * the stream has gone, so each schema and array owns all that it points to. */
#include "libread/arrow.h"

#include <errno.h>
#include <string.h>

#include "libread/reader.h"
#include "libtrace/include/text.h"

enum { POLL_US = 25000 };
enum { ARROW_NULLABLE = 2 };
enum { VALIDITY, VALUES, CHARACTERS }; /* The buffers of an array. */

struct feeder {
    struct cr_reader *reader;
    int failure; /* An errno. It is given again, so that no consumer reads on by mistake. */
    char *message;
};

static void free_schema(struct ArrowSchema *schema)
{
    if (schema && schema->release)
        schema->release(schema);
    g_free(schema);
}

static void release_schema(struct ArrowSchema *schema)
{
    for (int64_t i = 0; i < schema->n_children; i++)
        free_schema(schema->children[i]);
    free_schema(schema->dictionary);
    g_free(schema->children);
    schema->release = NULL;
}

/* Both texts are constants of the library. */
static struct ArrowSchema *new_schema(const char *format, const char *name)
{
    struct ArrowSchema *schema = g_new(struct ArrowSchema, 1);

    /* As pyarrow's own columns are, or tables from both could not be joined end to end. */
    *schema =
        (struct ArrowSchema){format, name, .flags = ARROW_NULLABLE, .release = release_schema};
    return schema;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema)
{
    static const char *const formats[] = {[CR_COLUMN_INT32] = "i",
                                          [CR_COLUMN_INT64] = "l",
                                          [CR_COLUMN_UINT64] = "L",
                                          [CR_COLUMN_DOUBLE] = "g",
                                          [CR_COLUMN_TEXT] = "i"};
    const struct cr_batch *batch = cr_read_batch(((struct feeder *)stream->private_data)->reader);

    *schema = (struct ArrowSchema){"+s", "", .n_children = (int64_t)batch->column_count,
                                   .children = g_new(struct ArrowSchema *, batch->column_count),
                                   .release = release_schema};
    for (size_t i = 0; i < batch->column_count; i++) {
        const struct cr_column *column = batch->columns[i];

        schema->children[i] = new_schema(formats[column->type], column->name);
        if (column->type == CR_COLUMN_TEXT)
            schema->children[i]->dictionary = new_schema("u", "");
    }
    return 0;
}

static void free_array(struct ArrowArray *array)
{
    if (array && array->release)
        array->release(array);
    g_free(array);
}

static void release_array(struct ArrowArray *array)
{
    for (int64_t i = 0; i < array->n_children; i++)
        free_array(array->children[i]);
    for (int64_t i = 0; i < array->n_buffers; i++)
        g_free((void *)array->buffers[i]);
    free_array(array->dictionary);
    g_free(array->children);
    g_free(array->buffers);
    array->release = NULL;
}

static struct ArrowArray *init_array(struct ArrowArray *array, size_t length, int buffer_count)
{
    *array = (struct ArrowArray){.length = (int64_t)length,
                                 .n_buffers = buffer_count,
                                 .buffers = g_new0(const void *, buffer_count),
                                 .release = release_array};
    return array;
}

static struct ArrowArray *new_dictionary(const struct column *column)
{
    size_t count = column->public.text_count;
    struct ArrowArray *array = init_array(g_new(struct ArrowArray, 1), count, CHARACTERS + 1);
    int32_t *offsets = g_new(int32_t, count + 1);
    char *characters = g_malloc(column->text_bytes + 1), *end = characters;

    offsets[0] = 0;
    for (size_t i = 0; i < count; i++) {
        end = stpcpy(end, column->public.texts[i]);
        offsets[i + 1] = (int32_t)(end - characters);
    }
    array->buffers[VALUES] = offsets;
    array->buffers[CHARACTERS] = characters;
    return array;
}

static void take_batch(const struct cr_batch *batch, struct ArrowArray *array)
{
    init_array(array, batch->row_count, VALIDITY + 1);
    array->n_children = (int64_t)batch->column_count;
    array->children = g_new(struct ArrowArray *, batch->column_count);
    for (size_t i = 0; i < batch->column_count; i++) {
        struct column *column = reader_column(batch, i);
        struct ArrowArray *child = array->children[i] = g_new(struct ArrowArray, 1);

        init_array(child, batch->row_count, VALUES + 1);
        child->buffers[VALUES] = column_take_values(column);
        if (column->public.type == CR_COLUMN_TEXT)
            child->dictionary = new_dictionary(column);
    }
}

static bool fits_its_offsets(const struct cr_batch *batch)
{
    for (size_t i = 0; i < batch->column_count; i++) {
        if (reader_column(batch, i)->text_bytes > INT32_MAX)
            return false;
    }
    return true;
}

static void fail(struct feeder *feeder, int cause, const char *message)
{
    feeder->failure = cause;
    feeder->message = text_for_terminal(message); /* Arrow wants valid UTF-8. */
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *array)
{
    struct feeder *feeder = stream->private_data;
    const struct cr_batch *batch = cr_read_batch(feeder->reader);

    array->release = NULL;
    while (!feeder->failure && !array->release) {
        enum cr_read_status status = cr_read_next(feeder->reader);

        if (status == CR_READ_END)
            break;
        if (status == CR_READ_WAIT)
            g_usleep(POLL_US);
        else if (status != CR_READ_ROWS)
            fail(feeder, status == CR_READ_FAILED ? ENOMEM : EIO, cr_read_message(feeder->reader));
        else if (!fits_its_offsets(batch))
            fail(feeder, EOVERFLOW, "a batch has over 2 GiB of text in one column");
        else if (batch->row_count)
            take_batch(batch, array);
    }
    return feeder->failure;
}

static const char *get_last_error(struct ArrowArrayStream *stream)
{
    return ((struct feeder *)stream->private_data)->message;
}

static void release_stream(struct ArrowArrayStream *stream)
{
    struct feeder *feeder = stream->private_data;

    cr_read_close(feeder->reader);
    g_free(feeder->message);
    g_free(feeder);
    stream->release = NULL;
}

void cr_read_to_arrow(struct cr_reader *reader, struct ArrowArrayStream *stream)
{
    struct feeder *feeder = g_new0(struct feeder, 1);

    feeder->reader = reader;
    *stream =
        (struct ArrowArrayStream){get_schema, get_next, get_last_error, release_stream, feeder};
}
