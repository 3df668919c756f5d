/*
 * Decompresses an object's debug sections before libdw would. That uses zlib, which takes four
 * times as long, and does it for sections that we never read.
 */
#ifndef SYMBOLS_INFLATE_H
#define SYMBOLS_INFLATE_H

#include <libelf.h>

struct inflated {
    char *bytes;
    size_t size;
};

/* `elf` points into the result from then on. What cannot be done here is left to libdw. */
struct inflated inflate_sections(Elf *elf);
void inflated_free(struct inflated *inflated);

#endif
