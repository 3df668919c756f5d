#include "symbols/rule.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#include "symbols/machine.h"

enum { MAX_OPS = 255 };

struct draft {
    bool is_outermost, is_signal;
    int return_register;
    size_t saved_count, op_count;
    struct rule_value base, saved[REGISTER_COUNT];
};

static struct unwind_rule *finish(const struct draft *draft, const Dwarf_Op *ops)
{
    const size_t saved_size = draft->saved_count * sizeof *draft->saved;
    struct unwind_rule *rule = malloc(sizeof *rule + saved_size + draft->op_count * sizeof *ops);

    if (!rule)
        return NULL;
    *rule = (struct unwind_rule){draft->is_outermost, draft->is_signal, draft->return_register,
                                 draft->saved_count,  draft->base,      NULL};
    memcpy(rule->saved, draft->saved, saved_size);
    if (ops)
        rule->ops = memcpy(rule->saved + draft->saved_count, ops, draft->op_count * sizeof *ops);
    return rule;
}

static bool keep_expression(struct draft *draft, Dwarf_Op *kept, struct rule_value *value,
                            const Dwarf_Op *ops, size_t count)
{
    if (!count || count > MAX_OPS - draft->op_count)
        return false;
    value->first_op = draft->op_count;
    value->op_count = count;
    memcpy(kept + draft->op_count, ops, count * sizeof *ops);
    draft->op_count += count;
    return true;
}

static bool is_small(Dwarf_Word number)
{
    return (int64_t)number == (int32_t)number;
}

static bool read_base(Dwarf_Frame *frame, struct draft *draft, Dwarf_Op *kept)
{
    Dwarf_Op *ops;
    size_t count;

    if (dwarf_frame_cfa(frame, &ops, &count) != 0)
        return false;
    if (count != 1 || ops->atom != DW_OP_bregx || ops->number >= REGISTER_COUNT ||
        !is_small(ops->number2))
        return keep_expression(draft, kept, &draft->base, ops, count);
    draft->base = (struct rule_value){.source = ops->number, .offset = (int32_t)ops->number2};
    return true;
}

static bool read_register(Dwarf_Frame *frame, int number, struct draft *draft, Dwarf_Op *kept)
{
    Dwarf_Op room[3], *ops;
    size_t count;

    if (dwarf_frame_register(frame, number, room, &ops, &count) != 0)
        return false;
    /* libdw also calls registers undefined that the ABI preserves, so they stay as they are. */
    if (!count) {
        draft->is_outermost |= ops && number == draft->return_register;
        return true;
    }
    const bool starts_at_base = ops[0].atom == DW_OP_call_frame_cfa;
    if (number == REGISTER_SP && count == 2 && starts_at_base && ops[1].atom == DW_OP_stack_value)
        return true;

    struct rule_value *value = &draft->saved[draft->saved_count++];
    *value = (struct rule_value){.target = number};
    if (count != 2 || !starts_at_base || ops[1].atom != DW_OP_plus_uconst ||
        !is_small(ops[1].number))
        return keep_expression(draft, kept, value, ops, count);
    value->offset = (int32_t)ops[1].number;
    return true;
}

struct unwind_rule *rule_from_cfi(Dwarf_CFI *cfi, uint64_t offset)
{
    struct draft draft = {0};
    Dwarf_Op kept[MAX_OPS];
    Dwarf_Frame *frame;

    if (!cfi || dwarf_cfi_addrframe(cfi, offset, &frame) != 0)
        return NULL;
    draft.return_register = dwarf_frame_info(frame, NULL, NULL, &draft.is_signal);
    bool is_valid = draft.return_register >= 0 && draft.return_register < REGISTER_COUNT &&
                    read_base(frame, &draft, kept);
    for (int number = 0; is_valid && number < REGISTER_COUNT; number++)
        if (number != REGISTER_PC || number == draft.return_register)
            is_valid = read_register(frame, number, &draft, kept);
    free(frame);
    return is_valid ? finish(&draft, kept) : NULL;
}

struct unwind_rule *rule_for_outermost(void)
{
    return finish(&(struct draft){.is_outermost = true}, NULL);
}

struct unwind_rule *rule_for_frame_pointer(void)
{
    const struct draft draft = {
        .return_register = REGISTER_PC,
        .base = {.source = REGISTER_FP, .offset = 16},
        .saved_count = 2,
        .saved = {{.target = REGISTER_FP, .offset = -16}, {.target = REGISTER_PC, .offset = -8}}};

    return finish(&draft, NULL);
}

#if defined(__x86_64__)

struct unwind_rule *rule_for_stub(void)
{
    const struct draft draft = {.return_register = REGISTER_PC,
                                .base = {.source = REGISTER_SP, .offset = 8},
                                .saved_count = 1,
                                .saved = {{.target = REGISTER_PC, .offset = -8}}};

    return finish(&draft, NULL);
}

struct unwind_rule *rule_from_prologue(const void *function, size_t size, size_t at)
{
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa}, ret = 0xc3;
    static const uint8_t frame[] = {0x55, 0x48, 0x89, 0xe5}; /* push %rbp; mov %rsp, %rbp */
    const uint8_t *code = function;

    if (at >= size || size < sizeof endbr64 + sizeof frame)
        return NULL;
    const size_t start = memcmp(code, endbr64, sizeof endbr64) == 0 ? sizeof endbr64 : 0;
    if (at == 0 || at == start)
        return rule_for_stub();
    /* At a return the frame is gone, but the byte could also be the end of a call. */
    if (at < start + sizeof frame || memcmp(code + start, frame, sizeof frame) != 0 ||
        code[at] == ret)
        return NULL;
    return rule_for_frame_pointer();
}

struct unwind_rule *rule_for_signal_return(const void *code, size_t size)
{
    (void)code, (void)size;
    return NULL;
}

#else

struct unwind_rule *rule_for_stub(void)
{
    return finish(&(struct draft){.return_register = REGISTER_LR, .base.source = REGISTER_SP},
                  NULL);
}

/* A frame pointer does not tell the caller's stack pointer here. */
struct unwind_rule *rule_from_prologue(const void *function, size_t size, size_t at)
{
    (void)function, (void)size;
    return at ? NULL : rule_for_stub();
}

struct unwind_rule *rule_for_signal_return(const void *code, size_t size)
{
    static const uint32_t sigreturn[] = {0xd2801168, 0xd4000001}; /* mov x8, #139; svc #0 */
    enum { FIRST_REGISTER = 128 + 176 + 8 }; /* After siginfo, ucontext's head and fault_address. */
    struct draft draft = {.is_signal = true,
                          .return_register = REGISTER_PC,
                          .base.source = REGISTER_SP,
                          .saved_count = REGISTER_COUNT};

    if (size < sizeof sigreturn || memcmp(code, sigreturn, sizeof sigreturn) != 0)
        return NULL;
    for (int i = 0; i < REGISTER_COUNT; i++)
        draft.saved[i] = (struct rule_value){.target = i, .offset = FIRST_REGISTER + 8 * i};
    return finish(&draft, NULL);
}

#endif
