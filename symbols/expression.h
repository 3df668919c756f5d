/* The DWARF expressions that unwind rules hold: in stubs, signal frames and realigned stacks. */
#ifndef SYMBOLS_EXPRESSION_H
#define SYMBOLS_EXPRESSION_H

#include "symbols/unwind.h"

/* Gives the address of a value, or with `is_value` the value itself. False if it cannot tell. */
bool expression_evaluate(const struct unwinder *unwinder, const Dwarf_Op *ops, size_t count,
                         uint64_t base, uint64_t *result, bool *is_value);

#endif
