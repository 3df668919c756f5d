#include "collectord/say.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#include "libtrace/include/error.h"

bool say(const char *format, ...)
{
    char line[2 * PATH_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    trace_blank_controls(line);
    fprintf(stderr, "collectord: %s\n", line);
    return false;
}

void say_text(const char *text)
{
    say("%s", text);
}
