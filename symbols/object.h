/* Finds and opens the file that a process has loaded, and no other build of it. */
#ifndef SYMBOLS_OBJECT_H
#define SYMBOLS_OBJECT_H

#include <gelf.h>
#include <stdbool.h>

#include "symbols/question.h"

struct object_file {
    Elf *elf;
    int fd;
    int64_t modified_ns;
};

/*
 * Opens the file with the most to tell: the object, or its separate debug file. `pid` is a process
 * that may still have the object loaded, or 0. Returns 0 or a negative errno; -ESTALE means that
 * another build has taken its place.
 */
int object_open(struct object_file *file, const struct object_identity *identity, int pid);
void object_close(struct object_file *file);

/* The two files singly, for whoever needs the object's code as well as its names. */
int object_open_loaded(struct object_file *file, const struct object_identity *identity, int pid);
bool object_open_debug(struct object_file *debug, const struct object_identity *identity,
                       Elf *loaded);

/* As by cp, which unlike a linker writes into the file that is there. */
bool object_was_overwritten(const struct object_file *file);

struct section {
    Elf_Scn *handle;
    GElf_Shdr header;
    const char *name;
};

/* Goes through the sections, starting from one of zeros. Returns false at the end. */
bool object_next_section(Elf *elf, struct section *section);

#endif
