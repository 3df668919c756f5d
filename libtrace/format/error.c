#include "libtrace/include/error.h"

#include <stdarg.h>
#include <stdio.h>

bool trace_fail(char error[TRACE_ERROR_SIZE], const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(error, TRACE_ERROR_SIZE, format, arguments);
    va_end(arguments);
    return false;
}

void trace_blank_controls(char *message)
{
    for (unsigned char *at = (unsigned char *)message; *at; at++)
        if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0)
            at[0] = at[1] = '?';
        else if (*at < ' ' || *at == 0x7f)
            *at = '?';
}
