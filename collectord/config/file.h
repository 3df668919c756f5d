/* A text file that settings come from, and messages about it. */
#ifndef COLLECTORD_CONFIG_FILE_H
#define COLLECTORD_CONFIG_FILE_H

#include <stdbool.h>
#include <stddef.h>

#define CONFIG_MAX_FILE_SIZE (1u << 20)

struct config_file {
    const char *path;
    char *error; /* TRACE_ERROR_SIZE bytes. */
    char *text;  /* Ends in a zero byte. The caller frees it. */
    size_t size;
    void (*on_notice)(const char *text); /* May be NULL. */
};

/* Fills in `text` and `size`. */
bool config_file_read(struct config_file *file);

/* Sets the error to "PATH:LINE: message" and returns false. Line 0 is left out. */
__attribute__((format(printf, 3, 4))) bool config_file_fail(const struct config_file *file,
                                                            size_t line, const char *format, ...);
__attribute__((format(printf, 3, 4))) void config_file_notice(const struct config_file *file,
                                                              size_t line, const char *format, ...);

#endif
