#include "collectord/config/file.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>

#include "collectord/config/config.h"

static void compose(char *message, const char *path, size_t line, const char *format,
                    va_list arguments)
{
    int used = line ? snprintf(message, TRACE_ERROR_SIZE, "%.400s:%zu: ", path, line)
                    : snprintf(message, TRACE_ERROR_SIZE, "%.400s: ", path);

    vsnprintf(message + used, TRACE_ERROR_SIZE - (size_t)used, format, arguments);
    trace_blank_controls(message);
}

bool config_file_fail(const struct config_file *file, size_t line, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    compose(file->error, file->path, line, format, arguments);
    va_end(arguments);
    return false;
}

void config_file_notice(const struct config_file *file, size_t line, const char *format, ...)
{
    char message[TRACE_ERROR_SIZE];
    va_list arguments;

    va_start(arguments, format);
    compose(message, file->path, line, format, arguments);
    va_end(arguments);
    if (file->on_notice)
        file->on_notice(message);
}

bool config_file_read(struct config_file *file)
{
    FILE *stream = fopen(file->path, "rbe");

    if (!stream)
        return config_file_fail(file, 0, "cannot open: %s", strerror(errno));
    /* The size is not asked for, because a pipe has none. */
    file->text = malloc(CONFIG_MAX_FILE_SIZE + 1);
    if (!file->text)
        out_of_memory();
    file->size = fread(file->text, 1, CONFIG_MAX_FILE_SIZE + 1, stream);
    bool failed = ferror(stream);
    int cause = errno;
    fclose(stream);

    if (failed)
        return config_file_fail(file, 0, "cannot read: %s", strerror(cause));
    if (file->size > CONFIG_MAX_FILE_SIZE)
        return config_file_fail(file, 0, "the file is larger than the limit of %s",
                                units_size(CONFIG_MAX_FILE_SIZE).text);
    file->text[file->size] = '\0';
    return true;
}
