/* The public calls that name code by its address. See shm-layout/code.h. */
#include "shm-layout/code.h"

#include <errno.h>
#include <unistd.h>

#include "libproducer/objects.h"
#include "libproducer/record.h"
#include "shm-layout/rules.h"
#include "shm-layout/table.h"
#include "shm-layout/text.h"

enum { ANSWER_NAPS = 10, ANSWER_NAP_NS = 100000000 };

_Static_assert(CR_MAX_LABEL_BYTES == SHM_MAX_LABEL_BYTES, "the header states the limit");

static void await_answer(uint32_t id)
{
    static _Atomic bool gave_up;
    _Atomic uint32_t *word = &session.code_words[id];

    for (int naps = 0; !(shm_code_word(&session, id) & (SHM_CODE_ANSWERED | SHM_CODE_OVERDUE));) {
        if (naps++ == ANSWER_NAPS || atomic_load(&gave_up)) {
            atomic_fetch_or(word, SHM_CODE_OVERDUE);
            atomic_store(&gave_up, true);
            return;
        }
        uint32_t seen = atomic_fetch_or(word, SHM_CODE_AWAITED) | SHM_CODE_AWAITED;
        shm_ring_doorbell(session.header, SHM_CHIME_CODE);
        if (!(seen & SHM_CODE_ANSWERED))
            shm_futex_wait(word, seen, ANSWER_NAP_NS);
    }
}

static cr_name intern_code(struct shm_code *code, const void *address, const void *caller)
{
    const struct object object = object_of(address);

    /* A short program, or a plug-in, may be deleted as soon as it has run. */
    if (object.id)
        await_answer(object.id);
    code->object = object.id;
    code->offset = (uintptr_t)address - (object.id ? object.bias : 0);
    if (caller && object.id && object_of(caller).id == object.id)
        code->caller_offset = (uintptr_t)caller - object.bias;

    struct shm_entry *entry = shm_intern_code(
        &session, code, offsetof(struct shm_code, label) + strlen(code->label), getpid());
    if (!entry)
        return name_of(NULL);
    /* Until it is judged, a name is on. collectord can take records out, but add no readings. */
    const uint32_t id = entry - session.names.entries;
    if (shm_rules_have(&session, SHM_COUNT))
        await_answer(id);
    else if (shm_rules_have(&session, SHM_EXCLUDE) &&
             !(shm_code_word(&session, id) & SHM_CODE_ANSWERED))
        shm_ring_doorbell(session.header, SHM_CHIME_CODE);
    return name_of(entry);
}

static cr_name name_code(enum shm_code_sort sort, const char *label, const void *address,
                         const void *caller)
{
    struct shm_code code = {.sort = sort};
    const int saved_errno = errno;

    if (!address || process_attach() != ATTACHED)
        return cr_intern(*label ? label : NULL);
    shm_copy_text(code.label, label, SHM_MAX_LABEL_BYTES);
    cr_name name = intern_code(&code, address, caller);
    errno = saved_errno;
    return name;
}

cr_name cr_intern_function(const void *address)
{
    return name_code(SHM_CODE_FUNCTION, "", address, NULL);
}

cr_name cr_intern_site(const char *label, const void *address, const void *caller)
{
    return name_code(SHM_CODE_SITE, label ?: "", address, caller);
}
