/* fussy CASE: programs that notice what a library does to their state. They exit 0 if it is kept.
 */
#include <assert.h>
#include <corering.h>
#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

enum { STACK_SIZE = 256 << 10, PAINT = 0xa5, NUMBERS = 64 * 4 };

/* Whatever takes a slow path: first events, new names, faults, long texts, conversions. */
static void make_awkward_calls(void)
{
    static char text[5000];

    memset(text, 'x', sizeof text - 1);
    cr_set_thread_name(text);
    cr_mark(cr_intern(text));
    cr_note(text);
    cr_notice(text);
    cr_define(CR_SHAPE_MARK, "faulty:type");
    CR_MARK_WITH("converted", "a:int b:int c:float d:text", 0.5, NAN, INT64_MAX, text);
    cr_new_id();
    cr_now();
    cr_set_rank(1);
    cr_pause(CR_PROCESS);
    cr_resume(CR_PROCESS);
    cr_read_system_counters();
    cr_read_counters(CR_NAME("reading"));
    cr_flush();
    for (int i = 0; i < 5000; i++)
        CR_COUNTER("enough to wait for room", i);
}

static void state(void)
{
    sigset_t mask, after;

    sigemptyset(&mask);
    sigemptyset(&after);
    sigaddset(&mask, SIGUSR1);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    assert(!dlsym(RTLD_DEFAULT, "no_such_symbol"));
    fesetround(FE_UPWARD);
    feclearexcept(FE_ALL_EXCEPT);
    errno = EILSEQ;
    make_awkward_calls();
    assert(errno == EILSEQ);
    assert(!fetestexcept(FE_ALL_EXCEPT) && fegetround() == FE_UPWARD);
    assert(strstr(dlerror() ?: "", "no_such_symbol"));
    sigprocmask(SIG_SETMASK, NULL, &after);
    for (int number = 1; number < NSIG; number++)
        assert(sigismember(&after, number) == (number == SIGUSR1));
}

/* Each value twice: converted by the library, and by the CPU. */
static void conversions(void)
{
    for (uint64_t i = 0, bits = 1; i < NUMBERS; i++) {
        bits = bits * 6364136223846793005 + 1442695040888963407;
        int64_t integer = (int64_t)(i % 2 ? bits : bits & ~0x1ffull) >> i / 4;
        double real = ldexp((double)(int64_t)bits, -(int)i / 4 - 1);

        CR_MARK_WITH("pair", "a:float b:float c:int d:int", integer, (double)integer, real,
                     (int64_t)real);
    }
    CR_MARK_WITH("pair", "a:float b:float c:int d:int", INT64_MIN, -0x1p63, -0x1p63, INT64_MIN);
    CR_MARK_WITH("pair", "a:float b:float c:int d:int", INT64_MAX, 0x1p63, 0x1p63, 0);
}

static void *call_on_painted_stack(void *unused)
{
    make_awkward_calls();
    return unused ?: __builtin_frame_address(0);
}

/* Prints the bytes of stack that the calls took. */
static void stack(void)
{
    static _Alignas(4096) unsigned char painted[STACK_SIZE];
    const unsigned char *lowest = memset(painted, PAINT, sizeof painted);
    pthread_attr_t attributes;
    pthread_t thread;
    void *top;

    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, painted, sizeof painted);
    assert(pthread_create(&thread, &attributes, call_on_painted_stack, NULL) == 0);
    pthread_join(thread, &top);
    while (*lowest == PAINT)
        lowest++;
    printf("%td\n", (unsigned char *)top - lowest);
}

static sigjmp_buf way_out;

static void jump_out(int number)
{
    siglongjmp(way_out, number);
}

static void *fill_rings(void *unused)
{
    /* NOLINTNEXTLINE(cert-pos47-c,concurrency-thread-canceltype-asynchronous): the test's point. */
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    for (;;)
        CR_MARK("filler");
    return unused;
}

/* With the collector stopped, leaves one wait by cancellation and one by longjmp. */
static void escapes(void)
{
    pthread_t thread;

    CR_SCOPE("outer");
    pthread_create(&thread, NULL, fill_rings, NULL);
    usleep(50000);
    pthread_cancel(thread);
    pthread_join(thread, NULL);
    signal(SIGALRM, jump_out);
    if (!sigsetjmp(way_out, 1)) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 50000}}, NULL);
        for (;;)
            CR_MARK("filler");
    }
    puts("escaped");
    fflush(stdout);
    CR_MARK("after");
}

int main(int argc, char **argv)
{
    const char *name = argc == 2 ? argv[1] : "";
    void (*run)(void) = strcmp(name, "state") == 0         ? state
                        : strcmp(name, "conversions") == 0 ? conversions
                        : strcmp(name, "stack") == 0       ? stack
                        : strcmp(name, "escapes") == 0     ? escapes
                                                           : NULL;

    if (run)
        run();
    return run ? 0 : 2;
}
