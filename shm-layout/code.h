/*
 * Names of code. A program enters only where the code is: an object, and an offset in it.
 * collectord later adds the text. Both are entries of the table of names whose first byte is zero,
 * which that of no other name but the empty one is.
 *
 * Each has a word in the segment's `code_words`: 0 -> ASKED (the program) -> ANSWERED (collectord).
 */
#ifndef SHM_LAYOUT_CODE_H
#define SHM_LAYOUT_CODE_H

#include "shm-layout/segment.h"

#define SHM_MAX_BUILD_ID_BYTES 64
#define SHM_MAX_LABEL_BYTES 63

enum shm_code_sort { SHM_NOT_CODE, SHM_CODE_OBJECT, SHM_CODE_FUNCTION, SHM_CODE_SITE };

/* An entry ends where its last string does. */
struct shm_object {
    uint8_t zero, sort;
    uint8_t build_id_size;
    uint8_t unused[5];
    uint64_t inode; /* These two are 0 if there is a build id. */
    int64_t modified_ns;
    uint8_t build_id[SHM_MAX_BUILD_ID_BYTES];
    char path[PATH_MAX];
};

struct shm_code {
    uint8_t zero, sort;
    uint16_t object; /* The id of its entry, or 0 for code that is in no file. */
    uint32_t unused;
    uint64_t offset; /* An address as the file has it. */
    uint64_t caller_offset;
    char label[SHM_MAX_LABEL_BYTES + 1];
};

enum shm_code_word {
    SHM_CODE_VALUE = (1 << 24) - 1, /* The asker's pid; then the place of the answer, or 0. */
    SHM_CODE_ASKED = 1 << 24,
    SHM_CODE_ANSWERED = 1 << 25,
    SHM_CODE_AWAITED = 1 << 26, /* A program sleeps on the word. */
    SHM_CODE_OVERDUE = 1 << 27, /* It gave up, so others need not try. */
    SHM_CODE_STRUCK = 1 << 28,  /* The name turned out to be excluded: its records are not kept. */
};

_Static_assert(SHM_NAME_TEXT_SIZE <= SHM_CODE_VALUE, "a place in the text fits the word");

/* "init (a.c:3) (libb.so)" has a plain length of 4, and an own length of 12. */
struct shm_name {
    uint16_t plain_length; /* Without what tells it from its namesakes. */
    uint16_t own_length;   /* Without what tells it from those in other objects. */
    char text[SHM_MAX_NAME_BYTES + 1];
};

/* Enters an object or a piece of code, and asks for its answer. NULL if the table is full. */
struct shm_entry *shm_intern_code(const struct shm_segment *segment, const void *entry,
                                  size_t length, uint32_t pid);

/* Whether an entry is complete, and not code. */
bool shm_is_plain_name(const struct shm_table *names, uint32_t id);

/* Each returns false if the entry is of another sort, or impossible. */
bool shm_copy_object(const struct shm_segment *segment, uint32_t id, struct shm_object *object);
bool shm_copy_code(const struct shm_segment *segment, uint32_t id, struct shm_code *code);

/* What an entry is called, code or not. False if it has no text (yet), or is impossible. */
bool shm_copy_name(const struct shm_segment *segment, uint32_t id, struct shm_name *name);

/* For collectord: gives an entry its text, or none for an object, and judges it by the rules. */
void shm_answer(const struct shm_segment *segment, uint32_t id, const struct shm_name *name);

static inline uint32_t shm_code_word(const struct shm_segment *segment, uint32_t id)
{
    /* [code] Pairs with shm_intern_code() and shm_answer(). */
    return atomic_load(&segment->code_words[id]);
}

#endif
