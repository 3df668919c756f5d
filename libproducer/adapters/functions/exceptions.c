/*
 * Clang's code calls no hook for the functions that an exception leaves. The C++ personality
 * routine decides where an exception lands, so the calls below that place are ended there.
 */
#include <unwind.h>

#include "libproducer/adapters/common/code.h"
#include "libproducer/adapters/common/needed.h"
#include "libproducer/adapters/functions/frames.h"
#include "libproducer/adapters/functions/handlers.h"

#define PERSONALITY "__gxx_personality_v0"

/* C++ may have come with dlopen(), and only the unwinder that made a context can read it. */
static THREAD_LOCAL struct unwinder {
    const struct link_map *object, *user;
    unsigned generation;
    void *personality; /* That `user` needs. */
    uintptr_t (*stack_pointer)(struct _Unwind_Context *context);
    uintptr_t (*address)(struct _Unwind_Context *context);
    uintptr_t (*function)(struct _Unwind_Context *context);
    const uint8_t *(*table)(struct _Unwind_Context *context);
    uintptr_t (*register_value)(struct _Unwind_Context *context, int number);
} unwinder;

/* Returns false for one that is linked statically. */
static bool meet_unwinder(const struct link_map *object)
{
    unsigned generation = code_generation;

    if (unwinder.object != object || unwinder.generation != generation)
        unwinder = (struct unwinder){
            .object = object,
            .generation = generation,
            .stack_pointer = loaded_address(object, "_Unwind_GetCFA", NULL),
            .address = loaded_address(object, "_Unwind_GetIP", NULL),
            .function = loaded_address(object, "_Unwind_GetRegionStart", NULL),
            .table = loaded_address(object, "_Unwind_GetLanguageSpecificData", NULL),
            .register_value = loaded_address(object, "_Unwind_GetGR", NULL),
        };
    return unwinder.stack_pointer && unwinder.address && unwinder.function && unwinder.table &&
           unwinder.register_value;
}

static void *personality_for(uintptr_t address)
{
    const struct link_map *user = loaded_holding((void *)address);

    if (!unwinder.personality || unwinder.user != user) {
        unwinder.user = user;
        unwinder.personality = loaded_address(
            needed_by(user, PERSONALITY) ?: needed_anywhere(PERSONALITY, NULL), PERSONALITY, NULL);
    }
    return unwinder.personality;
}

WRAPPER(_Unwind_Reason_Code, __gxx_personality_v0,
        (int version, _Unwind_Action actions, uint64_t language,
         struct _Unwind_Exception *exception, struct _Unwind_Context *context))
{
    bool is_readable = meet_unwinder(loaded_holding(__builtin_return_address(0)));
    uintptr_t address = is_readable ? unwinder.address(context) : 0;
    /* Not NEXT(), which asks the loader again if there was none at the start. */
    __typeof__(&wrap___gxx_personality_v0) decide =
        next___gxx_personality_v0.function ?: personality_for(address);

    if (!decide)
        return _URC_FATAL_PHASE1_ERROR;

    _Unwind_Reason_Code verdict = decide(version, actions, language, exception, context);

    if (verdict != _URC_INSTALL_CONTEXT || !is_readable)
        return verdict;

    const struct landing landing = {
        .table = unwinder.table(context),
        .function = unwinder.function(context),
        .thrown_at = address,
        .handler = (int)unwinder.register_value(context, __builtin_eh_return_data_regno(1)),
    };

    frames_land(unwinder.stack_pointer(context),
                actions & _UA_HANDLER_FRAME ? handlers_enclose : NULL, &landing);
    return verdict;
}
