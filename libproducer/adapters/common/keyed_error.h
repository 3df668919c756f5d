/*
 * Before 2.34, glibc keeps what dlerror() has to say as thread-specific data, under a key that it
 * does not tell. These set that aside and put it back. They are not for a glibc that has
 * __libc_dlerror_result, which late releases of RHEL 8 have too.
 */
#ifndef ADAPTERS_COMMON_KEYED_ERROR_H
#define ADAPTERS_COMMON_KEYED_ERROR_H

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* glibc's struct dl_action_result. */
struct keyed_error {
    int code, is_handed_out;
    bool is_allocated;
    const char *object, *text;
};

/* The loader's key is among the first, and setting one of those allocates nothing. */
enum { KEYED_ERROR_KEYS = 32, KEYED_ERROR_UNKNOWN = -1, KEYED_ERROR_ABSENT = -2 };

/* Puts a decoy under every key that is in use, and sees which one dlerror() clears. It never frees
 * this text. A thread that has not used the loader learns nothing, and has nothing to keep. */
static inline int keyed_error_find_key(void)
{
    struct keyed_error decoys[KEYED_ERROR_KEYS];
    void *values[KEYED_ERROR_KEYS];
    uint64_t all = UINT64_MAX, blocked;
    int found = KEYED_ERROR_UNKNOWN;

    if (strverscmp(gnu_get_libc_version(), "2.34") >= 0)
        return KEYED_ERROR_ABSENT;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, &blocked, sizeof all);
    for (int key = 0; key < KEYED_ERROR_KEYS; key++) {
        decoys[key] = (struct keyed_error){.is_handed_out = 1, .text = "out of memory"};
        if ((values[key] = pthread_getspecific(key)))
            pthread_setspecific(key, &decoys[key]);
    }
    dlerror();
    for (int key = 0; key < KEYED_ERROR_KEYS; key++) {
        if (values[key])
            pthread_setspecific(key, values[key]);
        if (!decoys[key].text)
            found = key;
    }
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, sizeof all);
    return found;
}

static inline int keyed_error_key(void)
{
    static _Atomic int known = KEYED_ERROR_UNKNOWN;
    int key = atomic_load_explicit(&known, memory_order_relaxed);

    if (key == KEYED_ERROR_UNKNOWN && (key = keyed_error_find_key()) != KEYED_ERROR_UNKNOWN)
        atomic_store_explicit(&known, key, memory_order_relaxed);
    return key;
}

/* This thread's record, if it holds an error. */
static inline struct keyed_error *keyed_error_pending(void)
{
    const int key = keyed_error_key();
    struct keyed_error *error = key >= 0 ? pthread_getspecific(key) : NULL;

    return error && error->text ? error : NULL;
}

static inline void *keyed_error_set_aside(void)
{
    struct keyed_error *error = keyed_error_pending();

    if (error)
        pthread_setspecific(keyed_error_key(), NULL);
    return error;
}

/* Returns the record that the loader has made meanwhile, for free(). */
static inline void *keyed_error_put_back(void *error)
{
    void *ours = error ? pthread_getspecific(keyed_error_key()) : NULL;

    if (error)
        pthread_setspecific(keyed_error_key(), error);
    return ours;
}

#endif
