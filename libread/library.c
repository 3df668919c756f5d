/* What a main.c provides in a program. Only the shared library has this file. */
#include "libread/reader.h"

void out_of_memory(void)
{
    reader_give_up();
}
