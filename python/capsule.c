/*
 * The package's way to the public reader, and the one thing that ctypes cannot do: a destructor of
 * a capsule, which Python may call while an exception is pending.
 */
#include <corering/read.h>
#include <stdlib.h>

/* The interpreter's stable ABI has these, so no header of one version of Python is needed. */
void *PyCapsule_New(void *pointer, const char *name, void (*destroy)(void *capsule));
void *PyCapsule_GetPointer(void *capsule, const char *name);
void *PyErr_NoMemory(void);

#define CAPSULE_NAME "arrow_array_stream"

struct ArrowArrayStream {
    void *get_schema, *get_next, *get_last_error;
    void (*release)(struct ArrowArrayStream *); /* NULL once a consumer has taken the stream. */
    void *private_data;
};

static void free_stream(struct ArrowArrayStream *stream)
{
    if (stream->release)
        stream->release(stream);
    free(stream);
}

static void destroy(void *capsule)
{
    free_stream(PyCapsule_GetPointer(capsule, CAPSULE_NAME));
}

/* Takes over the reader. The caller holds the interpreter's lock. */
void *corering_capsule(struct cr_reader *reader);
void *corering_capsule(struct cr_reader *reader)
{
    struct ArrowArrayStream *stream = malloc(sizeof *stream);

    if (!stream) {
        cr_read_close(reader);
        return PyErr_NoMemory();
    }
    cr_read_to_arrow(reader, stream);

    void *capsule = PyCapsule_New(stream, CAPSULE_NAME, destroy);
    if (!capsule)
        free_stream(stream);
    return capsule;
}
