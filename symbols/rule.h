/* How to get from one instruction's frame to its caller's, in a form that is quick to apply. */
#ifndef SYMBOLS_RULE_H
#define SYMBOLS_RULE_H

#include <elfutils/libdw.h>
#include <stdbool.h>

/* The frame's base (DWARF's CFA) is the caller's stack pointer. */
struct rule_value {
    uint8_t target;   /* The caller's register that this gives. */
    uint8_t source;   /* For the base: the register that `offset` is added to. */
    uint8_t op_count; /* If not 0, an expression in the rule's `ops` takes the place of `offset`. */
    uint8_t first_op;
    int32_t offset; /* For a register: where it is saved, counted from the base. */
};

/* One block of memory, which does not point into the object file. */
struct unwind_rule {
    bool is_outermost; /* A thread starts here. */
    bool is_signal;    /* The "caller" was interrupted, and has made no call. */
    uint8_t return_register, saved_count;
    struct rule_value base;
    const Dwarf_Op *ops;
    struct rule_value saved[];
};

/* Each returns NULL if there is no such rule. The caller frees it. `cfi` may be NULL. */
struct unwind_rule *rule_from_cfi(Dwarf_CFI *cfi, uint64_t offset);
struct unwind_rule *rule_for_stub(void); /* Code that has not touched the stack. */
struct unwind_rule *rule_for_frame_pointer(void);
struct unwind_rule *rule_for_outermost(void);

/* For the instruction `at` bytes into a function, if its first ones show how it keeps its frame. */
struct unwind_rule *rule_from_prologue(const void *function, size_t size, size_t at);

/* For the return from a signal handler, if `code` is that and the machine has no CFI for it. */
struct unwind_rule *rule_for_signal_return(const void *code, size_t size);

#endif
