#include "libproducer/adapters/nvtx/thread_names.h"

#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libproducer/adapters/common/adapter.h"

enum { MAX_THREAD_NAMES = 1024 };

static struct {
    _Atomic uint32_t id;
    char text[CR_MAX_LABEL_BYTES + 2];
} thread_names[MAX_THREAD_NAMES];
static atomic_uint names_claimed, names_given;
static THREAD_LOCAL unsigned names_seen;

/* NVTX asks for the kernel's id, but programs also give what pthread_self() returns. */
static bool is_own_id(uint32_t id, uint32_t tid)
{
    return id == tid || id == (uint32_t)pthread_self();
}

void thread_names_take(void)
{
    /* [given] Pairs with the addition in thread_names_give(). */
    const unsigned given = atomic_load_explicit(&names_given, memory_order_acquire);

    if (given == names_seen)
        return;
    names_seen = given;

    const uint32_t tid = (uint32_t)syscall(SYS_gettid);
    for (unsigned i = 0; i < MAX_THREAD_NAMES; i++) {
        /* [thread] Pairs with the store in thread_names_give(). */
        if (is_own_id(atomic_load_explicit(&thread_names[i].id, memory_order_acquire), tid)) {
            cr_set_thread_name(thread_names[i].text);
            atomic_store_explicit(&thread_names[i].id, 0, memory_order_relaxed);
        }
    }
}

void thread_names_give(uint32_t id, const char *text)
{
    if (!text)
        return;
    if (is_own_id(id, (uint32_t)syscall(SYS_gettid))) {
        thread_names_take();
        cr_set_thread_name(text);
        return;
    }

    const unsigned i = atomic_fetch_add_explicit(&names_claimed, 1, memory_order_relaxed);
    if (i >= MAX_THREAD_NAMES)
        return;
    memcpy(thread_names[i].text, text, strnlen(text, CR_MAX_LABEL_BYTES + 1));
    /* [thread] and [given] pair with the loads in thread_names_take(). */
    atomic_store_explicit(&thread_names[i].id, id, memory_order_release);
    atomic_fetch_add_explicit(&names_given, 1, memory_order_release);
}
