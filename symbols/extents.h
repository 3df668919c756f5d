/* Where functions begin and end, according to .eh_frame. Stripping leaves that in place. */
#ifndef SYMBOLS_EXTENTS_H
#define SYMBOLS_EXTENTS_H

#include "symbols/functions.h"

/* The functions have no symbols. `section` may be NULL. */
struct functions extents_read(Elf *elf, Elf_Scn *section);

#endif
