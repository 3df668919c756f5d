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
