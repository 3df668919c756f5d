/* Walks a copy of a stack, one rule at a time. It reads no object file. */
#ifndef SYMBOLS_UNWIND_H
#define SYMBOLS_UNWIND_H

#include <string.h>

#include "symbols/machine.h"
#include "symbols/rule.h"

struct unwinder {
    uint64_t registers[REGISTER_COUNT];
    uint64_t unknown;    /* A bit for each register that was saved outside the copy. */
    bool is_after_call;  /* The program counter is a return address. */
    const uint8_t *copy; /* Of the stack, from the address `copy_start` upwards. */
    uint64_t copy_start, copy_size;
};

enum unwind_result {
    UNWIND_CALLER,      /* The registers are now the caller's. */
    UNWIND_OUTERMOST,   /* There is no caller. */
    UNWIND_BEYOND_COPY, /* The caller lies outside the copy. */
    UNWIND_FAILED,
};

enum unwind_result unwind_step(struct unwinder *unwinder, const struct unwind_rule *rule);

/* An address inside the frame's current instruction. A call can be the last of its function. */
static inline uint64_t unwind_address(const struct unwinder *unwinder)
{
    return unwinder->registers[REGISTER_PC] - unwinder->is_after_call;
}

static inline bool unwind_load(const struct unwinder *unwinder, uint64_t address, uint64_t *value)
{
    const uint64_t at = address - unwinder->copy_start;

    if (at >= unwinder->copy_size || unwinder->copy_size - at < sizeof *value)
        return false;
    memcpy(value, unwinder->copy + at, sizeof *value);
    return true;
}

static inline bool unwind_register(const struct unwinder *unwinder, uint64_t number,
                                   uint64_t *value)
{
    if (number >= REGISTER_COUNT || unwinder->unknown >> number & 1)
        return false;
    *value = unwinder->registers[number];
    return true;
}

#endif
