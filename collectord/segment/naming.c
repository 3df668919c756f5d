#include "collectord/segment/naming.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <xxhash.h>

#include "shm-layout/table.h"

#define IDLE_NS 60000000000ull

/* Counted, not timed, so that a suspension uses up none. */
enum { SLICE_MS = 100, MAX_SILENT_SLICES = 100 };
/* The first crash may have been someone's kill, or another object's doing. */
enum { CRASHES_TO_GIVE_UP = 2, FAULT_TOLD = 0x80 };

_Static_assert(SHM_MAX_BUILD_ID_BYTES == SYMBOLS_MAX_BUILD_ID_BYTES &&
                   SHM_MAX_LABEL_BYTES == SYMBOLS_MAX_LABEL_BYTES &&
                   SYMBOLS_MAX_NAME_BYTES + ORIGIN_QUALIFIER_BYTES <= SHM_MAX_NAME_BYTES,
               "an entry fits a question, and an answer fits an entry");

void naming_init(struct naming *naming, const struct shm_segment *segment,
                 void (*notice)(void *context, const char *text), void *context)
{
    naming->segment = segment;
    naming->notice = notice;
    naming->context = context;
}

static void naming_rest(struct naming *naming)
{
    namer_stop(&naming->namer);
    naming->asked = naming->silent_slices = 0;
}

void naming_tend(struct naming *naming, bool has_programs, uint64_t now_ns)
{
    if (has_programs || naming->was_asked)
        naming->busy_ns = now_ns;
    else if (now_ns - naming->busy_ns > IDLE_NS)
        naming_rest(naming);
    naming->was_asked = false;
}

void naming_free(struct naming *naming)
{
    naming_rest(naming);
    name_owners_free(naming->owners);
    naming->owners = NULL;
    memset(naming->object_faults, 0, naming->scanned);
    naming->scanned = naming->unfinished_count = naming->first_waiting = naming->waiting_end = 0;
}

/* ---- Telling apart the namesakes in different objects ---- */

struct origin naming_origin(const struct shm_segment *segment, uint32_t id,
                            const struct shm_name *name, struct shm_object *object)
{
    struct shm_code code;

    if (!shm_copy_code(segment, id, &code) || code.sort != SHM_CODE_FUNCTION ||
        !shm_copy_object(segment, code.object, object))
        return (struct origin){0};
    return (struct origin){
        .name = id,
        .qualifier_length = strlen(name->text) - name->own_length,
        .path_hash = (uint32_t)XXH3_64bits(object->path, strlen(object->path)),
        .build_hash = object->build_id_size
                          ? (uint32_t)XXH3_64bits(object->build_id, object->build_id_size) ?: 1
                          : 0,
        .file_name = basename(object->path)};
}

static void make_unique(struct naming *naming, uint32_t id, struct shm_name *name)
{
    struct shm_object object;
    const struct origin origin = naming_origin(naming->segment, id, name, &object);

    naming->owners = naming->owners ?: name_owners_new();
    if (origin.file_name && name->own_length <= SYMBOLS_MAX_NAME_BYTES)
        name_owners_claim(naming->owners, name->text, &origin);
}

/* ---- Questions and answers ---- */

/* Returns the id of the object that the question is about, or 0 if there is none. */
static uint32_t write_question(const struct naming *naming, uint32_t id,
                               struct symbols_question *question)
{
    struct shm_code code = {.object = id};
    struct shm_object object;

    shm_copy_code(naming->segment, id, &code);
    memset(question, 0, offsetof(struct symbols_question, object.path) + 1);
    question->topic = code.sort == SHM_CODE_FUNCTION ? SYMBOLS_FUNCTION
                      : code.sort == SHM_CODE_SITE   ? SYMBOLS_SITE
                                                     : SYMBOLS_OBJECT;
    question->pid = (int32_t)(shm_code_word(naming->segment, id) & SHM_CODE_VALUE);
    question->offset = code.offset;
    question->caller_offset = code.caller_offset;
    strcpy(question->label, code.label);
    if (!shm_copy_object(naming->segment, code.object, &object))
        return 0;
    question->object.inode = object.inode;
    question->object.modified_ns = object.modified_ns;
    question->object.build_id_size = object.build_id_size;
    memcpy(question->object.build_id, object.build_id, object.build_id_size);
    strcpy(question->object.path, object.path);
    return code.object;
}

static void tell_fault(struct naming *naming, uint32_t object, const char *path, const char *cause)
{
    char text[1024];

    if (naming->object_faults[object] & FAULT_TOLD)
        return;
    naming->object_faults[object] |= FAULT_TOLD;
    snprintf(text, sizeof text, "code in %.800s is shown as offsets: %s", path, cause);
    naming->notice(naming->context, text);
}

/* Without an answer, code goes by its object and offset. */
static void settle_first(struct naming *naming, const struct symbols_answer *answer)
{
    const uint32_t id = naming->waiting[naming->first_waiting++];
    struct symbols_question question;
    const uint32_t object = write_question(naming, id, &question);
    struct shm_name name;

    if (answer && answer->error && question.topic != SYMBOLS_OBJECT)
        tell_fault(naming, object, question.object.path,
                   answer->error == ESTALE ? "the file has been replaced since it was loaded"
                                           : strerror(answer->error));
    if (question.topic == SYMBOLS_OBJECT) {
        shm_answer(naming->segment, id, NULL);
        return;
    }
    if (answer && *answer->text) {
        name.own_length = stpcpy(name.text, answer->text) - name.text;
        name.plain_length = MIN(answer->plain_length, name.own_length);
    } else {
        name.plain_length = name.own_length =
            snprintf(name.text, sizeof name.text, "%s%s%.255s%s%#" PRIx64, question.label,
                     *question.label ? " " : "", basename(question.object.path), object ? "+" : "",
                     question.offset);
    }
    make_unique(naming, id, &name);
    shm_answer(naming->segment, id, &name);
}

static bool has_namer(struct naming *naming)
{
    int error = naming->namer.pid || naming->cannot_start ? 0 : namer_start(&naming->namer);
    char text[200];

    if (error) {
        snprintf(text, sizeof text, "functions are shown as addresses: cannot run %s: %s",
                 SYMBOLS_PROGRAM, strerror(-error));
        naming->notice(naming->context, text);
        naming->cannot_start = true;
    }
    return !naming->cannot_start;
}

static void ask_ahead(struct naming *naming)
{
    struct symbols_question question;

    while (naming->asked < NAMER_MAX_QUESTIONS &&
           naming->first_waiting + naming->asked < naming->waiting_end) {
        uint32_t object = write_question(
            naming, naming->waiting[naming->first_waiting + naming->asked], &question);

        if (object && (naming->object_faults[object] & ~FAULT_TOLD) < CRASHES_TO_GIVE_UP &&
            has_namer(naming)) {
            /* If it has died, listening will show that. */
            namer_ask(&naming->namer, &question);
            naming->asked++;
            naming->was_asked = true;
        } else if (naming->asked) {
            return;
        } else {
            settle_first(naming, NULL);
        }
    }
}

static void blame_first(struct naming *naming, bool has_crashed)
{
    struct symbols_question question;
    const uint32_t object =
        write_question(naming, naming->waiting[naming->first_waiting], &question);

    naming_rest(naming);
    naming->object_faults[object] += has_crashed ? 1 : CRASHES_TO_GIVE_UP;
    if ((naming->object_faults[object] & ~FAULT_TOLD) >= CRASHES_TO_GIVE_UP)
        tell_fault(naming, object, question.object.path,
                   has_crashed ? "its symbols cannot be read"
                               : "reading its symbols took more than ten seconds");
}

/* ---- Finding what is new ---- */

/* Returns false for an entry that its program has not finished, and may never. */
static bool look_at(struct naming *naming, uint32_t id)
{
    const uint32_t word = shm_code_word(naming->segment, id);
    struct shm_name name;

    if ((word & (SHM_CODE_ASKED | SHM_CODE_ANSWERED)) == SHM_CODE_ASKED)
        naming->waiting[naming->waiting_end++] = id;
    else if (word && shm_copy_name(naming->segment, id, &name))
        make_unique(naming, id, &name); /* An earlier collector has given it this name. */
    return word || shm_is_plain_name(&naming->segment->names, id);
}

static void scan(struct naming *naming)
{
    uint32_t kept = 0;

    for (uint32_t i = 0; i < naming->unfinished_count; i++)
        if (!look_at(naming, naming->unfinished[i]))
            naming->unfinished[kept++] = naming->unfinished[i];
    for (uint32_t count = shm_table_count(&naming->segment->names); naming->scanned < count;
         naming->scanned++)
        if (!look_at(naming, naming->scanned))
            naming->unfinished[kept++] = naming->scanned;
    naming->unfinished_count = kept;
}

bool naming_catch_up(struct naming *naming)
{
    struct symbols_answer answer;

    scan(naming);
    for (ask_ahead(naming); naming->asked; ask_ahead(naming)) {
        int error = namer_hear(&naming->namer, &answer, SLICE_MS);

        if (error == -EAGAIN && ++naming->silent_slices < MAX_SILENT_SLICES)
            return false;
        if (error) {
            blame_first(naming, error != -EAGAIN);
            continue;
        }
        naming->asked--;
        naming->silent_slices = 0;
        settle_first(naming, &answer);
    }
    return true;
}
