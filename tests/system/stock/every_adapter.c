/*
 * Gives each adapter its first calls, and checks that they leave the thread's state alone. As a
 * library it does so in its constructor, before the adapters' own have run. As a program it does
 * so on the smallest stack, and prints how many bytes of that were used.
 */
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define UNTRACED __attribute__((no_instrument_function))
#define PAINT 0x5a

void *kept_block;

static __attribute__((noinline)) void first_calls(void)
{
    static pthread_barrier_t barrier;

    kept_block = realloc(malloc(10), 6000000);
    assert(write(STDERR_FILENO, "", 0) == 0 && fputs("!", stderr) >= 0);
    pthread_setname_np(pthread_self(), "first");
    pthread_barrier_init(&barrier, NULL, 1);
    pthread_barrier_wait(&barrier);
#pragma omp parallel num_threads(1)
    {
#pragma omp task depend(inout : barrier)
        kept_block = realloc(kept_block, 7000000);
#pragma omp taskwait
    }
}

#ifdef AS_LIBRARY
int omp_get_max_threads(void);

UNTRACED __attribute__((constructor)) static void load(void)
{
    sigset_t before = {0}, after = {0};
    int cancel_state;

    omp_get_max_threads(); /* LLVM's runtime changes the state itself as it starts. */
    pthread_sigmask(SIG_BLOCK, NULL, &before);
    fesetround(FE_UPWARD);
    feclearexcept(FE_ALL_EXCEPT);
    assert(!dlopen("/no/such/library", RTLD_NOW));
    errno = EDOM;
    first_calls();
    assert(errno == EDOM && fegetround() == FE_UPWARD && !fetestexcept(FE_ALL_EXCEPT));
    pthread_sigmask(SIG_BLOCK, NULL, &after);
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, &cancel_state);
    assert(memcmp(&before, &after, sizeof before) == 0 && cancel_state == PTHREAD_CANCEL_ENABLE);
    assert(strstr(dlerror(), "/no/such/library"));
    assert(!dlopen("/left/for/main", RTLD_NOW));
}
#elif defined(WITH_LIBRARY)
UNTRACED int main(void)
{
    return !strstr(dlerror(), "/left/for/main");
}
#else
/* The stack's top holds the thread's descriptor, of under 3 KiB, and its thread-local variables. */
UNTRACED static void *measure(void *used)
{
    volatile char *top = (char *)pthread_self(), *bottom = top - 13 * 1024;

    for (volatile char *at = bottom; at < (char *)__builtin_frame_address(0) - 512; at++)
        *at = PAINT;
    first_calls();
    while (*bottom == PAINT)
        bottom++;
    *(long *)used = top - bottom;
    return NULL;
}

UNTRACED int main(void)
{
    pthread_attr_t attributes;
    pthread_t thread;
    long used;

    pthread_attr_init(&attributes);
    assert(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
    assert(pthread_create(&thread, &attributes, measure, &used) == 0);
    pthread_join(thread, NULL);
    printf("%ld\n", used);
}
#endif
