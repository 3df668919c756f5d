#include "export/common/sink.h"

#include <errno.h>
#include <glib.h>
#include <unistd.h>

struct sink *sink_adopt(struct output *output, int file)
{
    struct sink *sink = g_new(struct sink, 1);

    sink->output = output;
    sink->file = file;
    sink->next = sink->buffer;
    return sink;
}

void sink_flush(struct sink *sink)
{
    for (const char *from = sink->buffer; from < sink->next && output_is_sound(sink->output);) {
        ssize_t written = write(sink->file, from, sink->next - from);

        if (written >= 0)
            from += written;
        else if (errno != EINTR)
            output_cannot_write(sink->output, sink->output->shown);
    }
    sink->next = sink->buffer;
}

void sink_close(struct sink *sink)
{
    sink_flush(sink);
    if (sink->file >= 0 && close(sink->file) != 0)
        output_cannot_write(sink->output, sink->output->shown);
    g_free(sink);
}

void sink_unsigned(struct sink *sink, uint64_t number)
{
    char digits[20];
    char *first = digits + sizeof(digits);

    do {
        *--first = (char)('0' + number % 10);
        number /= 10;
    } while (number);
    sink_write(sink, first, digits + sizeof(digits) - first);
}

void sink_signed(struct sink *sink, int64_t number)
{
    if (number < 0)
        sink_text(sink, "-");
    sink_unsigned(sink, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

void sink_numbers(struct sink *sink, char separator, const int64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        sink_write(sink, &separator, 1);
        sink_signed(sink, numbers[i]);
    }
}

void sink_little_endian(struct sink *sink, uint64_t number, size_t size)
{
    number = GUINT64_TO_LE(number);
    sink_write(sink, &number, size);
}

void sink_printf(struct sink *sink, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    sink_text(sink, text);
}
