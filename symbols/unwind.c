#include "symbols/unwind.h"

#include "symbols/expression.h"

static bool find_base(const struct unwinder *unwinder, const struct unwind_rule *rule,
                      uint64_t *base)
{
    bool is_value;

    if (rule->base.op_count)
        return expression_evaluate(unwinder, rule->ops + rule->base.first_op, rule->base.op_count,
                                   0, base, &is_value);
    if (!unwind_register(unwinder, rule->base.source, base))
        return false;
    *base += rule->base.offset;
    return true;
}

static bool recover(const struct unwinder *unwinder, const struct unwind_rule *rule,
                    struct rule_value saved, uint64_t base, uint64_t *value)
{
    enum { RED_ZONE = 128 };
    bool is_value = false;

    *value = base + saved.offset;
    if (saved.op_count && !expression_evaluate(unwinder, rule->ops + saved.first_op, saved.op_count,
                                               base, value, &is_value))
        return false;
    if (is_value || unwind_load(unwinder, *value, value))
        return true;
    /* Compilers do not describe an epilogue's pops. What lies just below the stack is restored. */
    return saved.target != REGISTER_PC && unwinder->copy_start - *value - 1 < RED_ZONE &&
           unwind_register(unwinder, saved.target, value);
}

enum unwind_result unwind_step(struct unwinder *unwinder, const struct unwind_rule *rule)
{
    uint64_t *const registers = unwinder->registers;
    const uint64_t old_sp = registers[REGISTER_SP], old_pc = registers[REGISTER_PC];
    uint64_t base, values[REGISTER_COUNT], unknown = unwinder->unknown;

    if (rule->is_outermost)
        return UNWIND_OUTERMOST;
    if (!find_base(unwinder, rule, &base))
        return rule->base.op_count ? UNWIND_BEYOND_COPY : UNWIND_FAILED;
    for (int i = 0; i < rule->saved_count; i++) {
        const uint64_t bit = 1ull << rule->saved[i].target;

        unknown = recover(unwinder, rule, rule->saved[i], base, &values[i]) ? unknown & ~bit
                                                                            : unknown | bit;
    }
    registers[REGISTER_SP] = base;
    for (int i = 0; i < rule->saved_count; i++)
        registers[rule->saved[i].target] = values[i];
    unwinder->unknown = unknown;

    if (unknown >> rule->return_register & 1)
        return base > old_sp ? UNWIND_BEYOND_COPY : UNWIND_FAILED;
    registers[REGISTER_PC] = registers[rule->return_register] & MACHINE_CODE_BITS;
    /* Only an innermost function can have no frame, and only a signal changes stacks. */
    const bool is_frameless =
        base == old_sp && !unwinder->is_after_call && registers[REGISTER_PC] != old_pc;
    unwinder->is_after_call = !rule->is_signal;
    return rule->is_signal || is_frameless || registers[REGISTER_SP] > old_sp ? UNWIND_CALLER
                                                                              : UNWIND_FAILED;
}
