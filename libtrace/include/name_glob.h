/* The one rule by which readers match a name to what the user has typed. */
#ifndef LIBTRACE_INCLUDE_NAME_GLOB_H
#define LIBTRACE_INCLUDE_NAME_GLOB_H

#include <fnmatch.h>
#include <stdbool.h>
#include <string.h>

/* A name always matches itself, even one such as "cells[3]". */
static inline bool name_matches(const char *glob, const char *name)
{
    return strcmp(glob, name) == 0 || fnmatch(glob, name, 0) == 0;
}

#endif
