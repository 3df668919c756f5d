#include "symbols/expression.h"

#include <dwarf.h>

enum { MAX_DEPTH = 32 };

/* Operations that take nothing from the stack. libdw has extended the sign of their numbers. */
static bool produce(const struct unwinder *unwinder, const Dwarf_Op *op, uint64_t base,
                    uint64_t *value)
{
    uint64_t number, offset = 0;

    switch (op->atom) {
    case DW_OP_call_frame_cfa:
        *value = base;
        return true;
    case DW_OP_lit0 ... DW_OP_lit31:
        *value = op->atom - DW_OP_lit0;
        return true;
    case DW_OP_const1u ... DW_OP_consts:
        *value = op->number;
        return true;
    case DW_OP_breg0 ... DW_OP_breg31:
        number = op->atom - DW_OP_breg0, offset = op->number;
        break;
    case DW_OP_bregx:
        number = op->number, offset = op->number2;
        break;
    case DW_OP_regx:
        number = op->number;
        break;
    default:
        return false;
    }
    if (!unwind_register(unwinder, number, value))
        return false;
    *value += offset;
    return true;
}

static bool transform(const struct unwinder *unwinder, const Dwarf_Op *op, uint64_t *top)
{
    switch (op->atom) {
    case DW_OP_deref:
        return unwind_load(unwinder, *top, top);
    case DW_OP_plus_uconst:
        *top += op->number;
        return true;
    case DW_OP_neg:
        *top = -*top;
        return true;
    case DW_OP_not:
        *top = ~*top;
        return true;
    default:
        return op->atom == DW_OP_stack_value || op->atom == DW_OP_nop;
    }
}

static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
{
    const int64_t a = (int64_t)*left, b = (int64_t)right;

    switch (atom) {
    case DW_OP_plus:
        *left += right;
        return true;
    case DW_OP_minus:
        *left -= right;
        return true;
    case DW_OP_mul:
        *left *= right;
        return true;
    case DW_OP_and:
        *left &= right;
        return true;
    case DW_OP_or:
        *left |= right;
        return true;
    case DW_OP_xor:
        *left ^= right;
        return true;
    case DW_OP_shl:
        *left <<= right & 63;
        return right < 64;
    case DW_OP_shr:
        *left >>= right & 63;
        return right < 64;
    case DW_OP_shra:
        *left = a >> (right & 63);
        return right < 64;
    case DW_OP_eq:
        *left = a == b;
        return true;
    case DW_OP_ne:
        *left = a != b;
        return true;
    case DW_OP_lt:
        *left = a < b;
        return true;
    case DW_OP_le:
        *left = a <= b;
        return true;
    case DW_OP_gt:
        *left = a > b;
        return true;
    case DW_OP_ge:
        *left = a >= b;
        return true;
    default:
        return false;
    }
}

bool expression_evaluate(const struct unwinder *unwinder, const Dwarf_Op *ops, size_t count,
                         uint64_t base, uint64_t *result, bool *is_value)
{
    uint64_t stack[MAX_DEPTH];
    size_t depth = 0;

    for (const Dwarf_Op *op = ops; op < ops + count; op++) {
        if (depth == MAX_DEPTH)
            return false;
        if (produce(unwinder, op, base, &stack[depth])) {
            depth++;
        } else if (op->atom == DW_OP_dup || op->atom == DW_OP_over) {
            const size_t back = op->atom == DW_OP_dup ? 1 : 2;

            if (depth < back)
                return false;
            stack[depth] = stack[depth - back];
            depth++;
        } else if ((depth && op->atom == DW_OP_drop) ||
                   (depth >= 2 && combine(op->atom, &stack[depth - 2], stack[depth - 1]))) {
            depth--;
        } else if (!depth || !transform(unwinder, op, &stack[depth - 1])) {
            return false;
        }
    }
    if (!depth)
        return false;
    *result = stack[depth - 1];
    *is_value = ops[count - 1].atom == DW_OP_stack_value || ops[count - 1].atom == DW_OP_regx;
    return true;
}
