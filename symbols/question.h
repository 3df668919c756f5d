/*
 * What corering-symbols is asked on its standard input, and answers there in the same order. That
 * is a socket of packets, and a packet ends with the zero of its last string.
 */
#ifndef SYMBOLS_QUESTION_H
#define SYMBOLS_QUESTION_H

#include <limits.h>
#include <stdint.h>

#define SYMBOLS_PROGRAM "lib/corering/corering-symbols"
#define SYMBOLS_MAX_BUILD_ID_BYTES 64
#define SYMBOLS_MAX_LABEL_BYTES 63
#define SYMBOLS_MAX_NAME_BYTES 920 /* Leaves the asker room to add the object's name. */

/* A file is recognised by its build id. Without one, by its inode and time of modification. */
struct object_identity {
    uint64_t inode;
    int64_t modified_ns;
    uint8_t build_id_size;
    uint8_t build_id[SYMBOLS_MAX_BUILD_ID_BYTES];
    char path[PATH_MAX];
};

enum symbols_topic {
    SYMBOLS_OBJECT,   /* Only opens it, so that it can be read even if it is deleted. */
    SYMBOLS_FUNCTION, /* "solve", or "solve (a.c:12)" if another function has the same name. */
    SYMBOLS_SITE,     /* "LABEL solve (a.c:42)" */
};

/* Offsets are addresses as the file has them. */
struct symbols_question {
    uint32_t topic;
    int32_t pid;
    uint64_t offset;
    uint64_t caller_offset; /* For a site whose own function has no name; or 0. */
    char label[SYMBOLS_MAX_LABEL_BYTES + 1];
    struct object_identity object;
};

struct symbols_answer {
    int32_t error;         /* An errno, if the object cannot be read. */
    uint32_t plain_length; /* Of the text without what tells it from its namesakes. */
    char text[SYMBOLS_MAX_NAME_BYTES + 1]; /* Empty if the file has no name for the place. */
};

#endif
