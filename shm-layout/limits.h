/* The fixed limits of a session. */
#ifndef SHM_LAYOUT_LIMITS_H
#define SHM_LAYOUT_LIMITS_H

#include <stdbool.h>
#include <string.h>

#define SHM_MAX_SESSION_BYTES 100
#define SHM_MIN_RING_SIZE (4ull << 10)
#define SHM_MAX_RING_SIZE (4ull << 30)
#define SHM_MAX_CORES 4096
#define SHM_MAX_THREADS 16384  /* Alive at once. */
#define SHM_MAX_PROCESSES 4096 /* Likewise. */
#define SHM_MAX_NAMES 65536
#define SHM_NAME_TEXT_SIZE (4u << 20)
#define SHM_MAX_NAME_BYTES 1024
#define SHM_MAX_KINDS 1024
#define SHM_MAX_KIND_BYTES 4096
#define SHM_MAX_FIELDS 16
#define SHM_MAX_TEXT_BYTES 2048
#define SHM_MAX_RANGES 64
#define SHM_RULES_SIZE (128u << 10) /* All globs together, and two more bytes for each. */
#define SHM_MAX_COUNTER_SETS 16
#define SHM_COUNTERS_PER_SET 8
#define SHM_COUNTER_NAME_SIZE 96

#define SHM_SESSION_RULE "1 to 100 letters, digits, dots, dashes or underscores"

static inline bool shm_session_is_valid(const char *session)
{
    size_t length =
        strspn(session, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");

    return length > 0 && length <= SHM_MAX_SESSION_BYTES && session[length] == '\0';
}

#endif
