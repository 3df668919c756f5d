/* Users mend their own code, so a finding looks past these libraries for a function to name. */
#ifndef ANALYSIS_SYSTEM_CODE_H
#define ANALYSIS_SYSTEM_CODE_H

#include <glib.h>
#include <string.h>

#include "libtrace/include/samples.h"

static inline bool is_of_system(const struct trace_function *function)
{
    /* Before glibc 2.34, its files have names such as libc-2.28.so. */
    static const char *const files[] = {
        "libc.so", "libc-2.", "libm.so", "libm-2.",   "libpthread",  "ld-linux", "ld-2.",
        "libgomp", "libomp",  "libiomp", "libstdc++", "libcorering", "[vdso]"};
    const char *slash = strrchr(function->object, '/'),
               *file = slash ? slash + 1 : function->object;

    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        if (*file == *files[i] && g_str_has_prefix(file, files[i]))
            return true;
    }
    return false;
}

#endif
