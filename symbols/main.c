/*
 * corering-symbols answers collectord's questions about addresses. Object files are input and can
 * be huge, so they are read in this process: a crash here costs names, and no events.
 */
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "symbols/names.h"

enum { MAX_OPEN_OBJECTS = 512 }; /* Each takes a descriptor. */

static struct open_object {
    uint64_t last_use; /* 0 if it is not open. */
    struct object_identity identity;
    struct object_names names;
} objects[MAX_OPEN_OBJECTS];

static bool holds(const struct open_object *object, const struct object_identity *identity)
{
    return object->last_use && strcmp(object->identity.path, identity->path) == 0 &&
           object->identity.inode == identity->inode &&
           object->identity.modified_ns == identity->modified_ns &&
           memcmp(object->identity.build_id, identity->build_id, sizeof identity->build_id) == 0;
}

/* The one that holds the object, or else the one that has been unused for longest. */
static struct open_object *place_of(const struct object_identity *identity)
{
    struct open_object *oldest = objects;

    for (struct open_object *object = objects; object < objects + MAX_OPEN_OBJECTS; object++) {
        if (holds(object, identity))
            return object;
        if (object->last_use < oldest->last_use)
            oldest = object;
    }
    return oldest;
}

static void find_answer(const struct symbols_question *question, struct symbols_answer *answer)
{
    static uint64_t uses;
    struct open_object *object = place_of(&question->object);

    if (!holds(object, &question->object) || object_was_overwritten(&object->names.file)) {
        if (object->last_use)
            names_close(&object->names);
        object->last_use = 0;
        object->identity = question->object;
        answer->error = -names_open(&object->names, &question->object, question->pid);
        if (answer->error)
            return;
    }
    object->last_use = ++uses;
    if (question->topic == SYMBOLS_FUNCTION)
        names_of_function(&object->names, question->offset, answer);
    else if (question->topic == SYMBOLS_SITE)
        names_of_site(&object->names, question->label, question->offset, question->caller_offset,
                      answer);
}

static bool is_possible(const struct symbols_question *question, ssize_t size)
{
    return size > (ssize_t)offsetof(struct symbols_question, object.path) &&
           !((const char *)question)[size - 1] && !question->label[SYMBOLS_MAX_LABEL_BYTES] &&
           question->object.build_id_size <= SYMBOLS_MAX_BUILD_ID_BYTES;
}

int main(void)
{
    static struct symbols_question question;
    ssize_t size;

    while ((size = recv(STDIN_FILENO, &question, sizeof question, 0)) > 0) {
        struct symbols_answer answer = {0};

        if (!is_possible(&question, size))
            return EXIT_FAILURE;
        find_answer(&question, &answer);
        size = (ssize_t)(offsetof(struct symbols_answer, text) + strlen(answer.text) + 1);
        if (send(STDIN_FILENO, &answer, size, MSG_NOSIGNAL) != size)
            break;
    }
    return EXIT_SUCCESS;
}
