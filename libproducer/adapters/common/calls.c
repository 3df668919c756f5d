#include "libproducer/adapters/common/calls.h"

#include <unwind.h>

THREAD_LOCAL struct open_calls corering_adapter_calls;

void calls_abandon_from(unsigned depth)
{
    struct open_calls *calls = &corering_adapter_calls;

    while (calls->depth > depth) {
        unsigned innermost = calls->depth - 1;

        if (innermost < CALLS_KEPT) {
            corering_adapter_busy = calls->kept[innermost].busy;
            calls->kept[innermost].abandon(&calls->kept[innermost]);
        }
        calls_drop(innermost);
    }
}

/* The unwinder calls this for a wrapper's frame: first to look for a handler, then to leave it. */
__attribute__((used)) _Unwind_Reason_Code calls_unwind(int version, _Unwind_Action actions);
_Unwind_Reason_Code calls_unwind(int version, _Unwind_Action actions)
{
    const struct open_calls *calls = &corering_adapter_calls;
    unsigned depth = calls->depth;

    (void)version;
    /* The tracer's own work has no personality, and goes with the wrapper that it is part of. */
    if (depth > 1 && depth <= CALLS_KEPT && calls->kept[depth - 1].busy < corering_adapter_busy)
        depth--;
    if (depth && actions & _UA_CLEANUP_PHASE)
        calls_abandon_from(depth - 1);
    return _URC_CONTINUE_UNWIND;
}
