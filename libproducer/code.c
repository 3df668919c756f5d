/* The public calls that name code by its address. See shm-layout/code.h. */
#include "libproducer/code.h"

#include <errno.h>
#include <unistd.h>

#include "libproducer/objects.h"
#include "libproducer/record.h"
#include "shm-layout/code.h"
#include "shm-layout/rules.h"
#include "shm-layout/table.h"
#include "shm-layout/text.h"

enum { ANSWER_NAPS = 10, ANSWER_NAP_NS = 100000000 };

_Static_assert(CR_MAX_LABEL_BYTES == SHM_MAX_LABEL_BYTES, "the header states the limit");

static void await_answer(const struct shm_segment *segment, uint32_t id)
{
    static _Atomic bool gave_up;
    _Atomic uint32_t *word = &segment->code_words[id];

    for (int naps = 0; !(shm_code_word(segment, id) & (SHM_CODE_ANSWERED | SHM_CODE_OVERDUE));) {
        if (naps++ == ANSWER_NAPS || atomic_load(&gave_up)) {
            atomic_fetch_or(word, SHM_CODE_OVERDUE);
            atomic_store(&gave_up, true);
            return;
        }
        uint32_t seen = atomic_fetch_or(word, SHM_CODE_AWAITED) | SHM_CODE_AWAITED;
        shm_ring_doorbell(segment->header, SHM_CHIME_CODE);
        if (!(seen & SHM_CODE_ANSWERED))
            shm_futex_wait(word, seen, ANSWER_NAP_NS);
    }
}

static uint16_t enter_object(const struct shm_segment *segment, uint16_t number)
{
    size_t length;
    const char *bytes = names_bytes(number, &length);
    const struct shm_entry *entry = shm_intern_code(segment, bytes, length, getpid());

    return entry ? entry - segment->names.entries : 0;
}

struct shm_entry *code_enter(const struct shm_segment *segment, const char *bytes, size_t length,
                             bool may_wait)
{
    struct shm_code code;

    memcpy(&code, bytes, length);
    if (code.object && !(code.object = enter_object(segment, code.object)))
        return NULL;
    /* A short program, or a plug-in, may be deleted as soon as it has run. */
    if (code.object && may_wait)
        await_answer(segment, code.object);

    struct shm_entry *entry = shm_intern_code(segment, &code, length, getpid());
    if (!entry)
        return NULL;
    /* Until it is judged, a name is on. collectord can take records out, but add no readings. */
    const uint32_t id = entry - segment->names.entries;
    if (may_wait && shm_rules_have(segment, SHM_COUNT))
        await_answer(segment, id);
    else if ((!may_wait || shm_rules_have(segment, SHM_EXCLUDE)) &&
             !(shm_code_word(segment, id) & SHM_CODE_ANSWERED))
        shm_ring_doorbell(segment->header, SHM_CHIME_CODE);
    return entry;
}

static cr_name name_code(enum shm_code_sort sort, const char *label, const void *address,
                         const void *caller)
{
    struct shm_code code = {.sort = sort};
    const int saved_errno = errno;

    if (!address || process_attach() == NOT_TRIED)
        return cr_intern(*label ? label : NULL);

    const struct object object = object_of(address);
    code.object = object.id;
    code.offset = (uintptr_t)address - (object.id ? object.bias : 0);
    if (caller && object.id && object_of(caller).id == object.id)
        code.caller_offset = (uintptr_t)caller - object.bias;
    errno = saved_errno;
    const size_t length = shm_copy_text(code.label, label, SHM_MAX_LABEL_BYTES);
    return names_get(names_keep(&code, offsetof(struct shm_code, label) + length));
}

cr_name cr_intern_function(const void *address)
{
    return name_code(SHM_CODE_FUNCTION, "", address, NULL);
}

cr_name cr_intern_site(const char *label, const void *address, const void *caller)
{
    return name_code(SHM_CODE_SITE, label ?: "", address, caller);
}
