/* For tests and their tools, in place of the one in each program's main.c. */
#include <err.h>

#include "libtrace/include/error.h"

void out_of_memory(void)
{
    errx(1, "out of memory");
}
