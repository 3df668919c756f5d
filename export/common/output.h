/* Where an export goes. It is written to a hidden folder, and moved into place only when whole. */
#ifndef EXPORT_COMMON_OUTPUT_H
#define EXPORT_COMMON_OUTPUT_H

#include <stdatomic.h>
#include <stdbool.h>

enum output_layout {
    OUTPUT_TEXT,     /* One file, which may also be a pipe, a device or "-". */
    OUTPUT_BINARY,   /* Likewise, but no terminal. */
    OUTPUT_SIBLINGS, /* Files that share a base name. */
    OUTPUT_FOLDER,
};

struct output {
    enum output_layout layout;
    char *shown;   /* What to give to the viewer, in the user's own spelling. */
    char *parent;  /* The folder that receives the result. */
    char *base;    /* Its name in there; NULL where an empty folder is filled. */
    char *staging; /* NULL for a stream. */
    char *content; /* The folder to write to: the staging folder, or one inside it. */
    int stream;    /* Or -1. */
    char *error;   /* The first failure. */

    /* The caller sets these. A callback may be NULL. */
    const atomic_bool *interrupted;
    void (*on_warning)(void *context, const char *message);
    void (*on_stage)(void *context, const char *stage);
    void (*on_progress)(void *context, double fraction); /* Of the stage. */
    void *context;
};

/* `main_file` is the extension or, in a folder, the name of the file that the viewer opens.
 * Returns false after output_fail(). Either way, end with output_close(). */
bool output_open(struct output *output, const char *path, enum output_layout layout,
                 const char *main_file, const char *trace);

/* Both return a descriptor to close, or -1 after output_fail(). `name` is a suffix for the base
 * name, or a file in the folder. */
int output_create(struct output *output, const char *name);
int output_create_scratch(struct output *output);

void output_fail(struct output *output, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
bool output_cannot_write(struct output *output, const char *path); /* By errno. Returns false. */

/* For what the user should know about an export that succeeds. */
void output_warn(const struct output *output, const char *message);
void output_progress(const struct output *output, double fraction);

static inline bool output_is_sound(const struct output *output)
{
    /* Relaxed: the flag carries no data. */
    return !output->error && !atomic_load_explicit(output->interrupted, memory_order_relaxed);
}

/* Moves the result into place. Returns false after output_fail(). */
bool output_commit(struct output *output);

/* Removes whatever was not committed. */
void output_close(struct output *output);

#endif
