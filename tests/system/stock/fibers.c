/* fibers SCENARIO: ways to leave a function without returning. Marks show where the time goes. */
#undef NDEBUG
#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#define UNTRACED __attribute__((no_instrument_function))
#define APART __attribute__((noinline))
enum { STACK = 64 << 10 };

/* The io adapter records this, with `number` as its descriptor, inside whatever is running. */
static UNTRACED void here(int number)
{
    fsync(1000 + number);
}

static ucontext_t home, contexts[2];

static APART void first(void)
{
    here(1);
    errno = EDOM;
    swapcontext(&contexts[0], &contexts[1]);
    assert(errno == ERANGE);
    here(3);
}

static APART void second(void)
{
    volatile char large[20000];

    assert(errno == EDOM);
    large[0] = 2;
    here(large[0]);
    errno = ERANGE;
    swapcontext(&contexts[1], &contexts[0]);
    here(4);
}

static UNTRACED void prepare(int which, void (*entry)(void), char *stack, ucontext_t *link)
{
    getcontext(&contexts[which]);
    contexts[which].uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK};
    contexts[which].uc_link = link;
    makecontext(&contexts[which], entry, 0);
}

static APART void take_turns(char *stacks)
{
    prepare(0, first, stacks, &contexts[1]);
    prepare(1, second, stacks + STACK, &home);
    swapcontext(&home, &contexts[0]);
    here(5);
}

static void linked(void)
{
    take_turns(malloc(2 * (size_t)STACK));
}

static void on_own_stack(void)
{
    char stacks[2 * STACK];

    take_turns(stacks);
}

static APART void traveller(void)
{
    here(1);
    swapcontext(&contexts[0], &home);
    here(3);
}

static APART void *resume(void *number)
{
    swapcontext(&home, &contexts[0]);
    here((int)(intptr_t)number);
    return NULL;
}

static void moving(void)
{
    pthread_t thread;

    prepare(0, traveller, malloc(STACK), &home);
    resume((void *)2);
    pthread_create(&thread, NULL, resume, (void *)4);
    pthread_join(thread, NULL);
}

static void abandoned(void)
{
    char *stack = malloc(STACK);

    for (int i = 0; i < 2; i++) {
        prepare(0, traveller, stack, &home);
        resume((void *)2);
    }
}

static sigjmp_buf landing, in_fiber;

static inline __attribute__((always_inline)) void inlined(void (*next)(void))
{
    next();
}

static APART void jumper(void)
{
    here(1);
    siglongjmp(landing, 1);
}

static APART void deep(void)
{
    inlined(jumper);
}

static void jumps(void)
{
    if (!sigsetjmp(landing, 1))
        inlined(deep);
    here(2);
}

static APART void rewinder(void)
{
    here(1);
    setcontext(&home);
}

static void rewinds(void)
{
    static volatile int rounds;

    getcontext(&home);
    if (rounds++ < 2)
        rewinder();
    here(2);
}

static APART void handler(int signal)
{
    if (signal == SIGUSR2)
        jumper();
    here(3);
}

static APART void interrupted(int signal)
{
    raise(signal);
    here(4);
}

static void signal_stack(void)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
    char area[STACK];

    sigaltstack(&(stack_t){.ss_sp = area, .ss_size = STACK}, NULL);
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGUSR2, &action, NULL);
    interrupted(SIGUSR1);
    if (!sigsetjmp(landing, 1))
        interrupted(SIGUSR2);
    here(2);
}

#ifndef _FORTIFY_SOURCE
/* As QEMU's coroutines: makecontext() to start, and jumps from then on. */
static APART void jumping_fiber(void)
{
    if (!sigsetjmp(in_fiber, 0))
        jumper();
    here(3);
}

static void jumps_between_stacks(void)
{
    prepare(0, jumping_fiber, malloc(STACK), &home);
    if (!sigsetjmp(landing, 0)) {
        swapcontext(&home, &contexts[0]);
        here(4);
        return;
    }
    here(2);
    siglongjmp(in_fiber, 1);
}
#endif

#ifdef __x86_64__
void switch_stacks(void **from, void *to);
__asm__(".pushsection .text\nswitch_stacks:\n"
        "push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi); mov %rsi, %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret\n.popsection");

static void *saved[3];

static APART void pass(int from, int to)
{
    switch_stacks(&saved[from], saved[to]);
}

static APART void roomy(void)
{
    volatile char large[20000];

    large[0] = 2;
    pass(1, 0);
    here(large[0]);
}

static APART void ping(void)
{
    pass(0, 1);
    here(1);
    pass(0, 1);
}

static APART void pong(void)
{
    roomy();
}

static UNTRACED void start_ping(void)
{
    ping();
    switch_stacks(&saved[0], saved[2]);
}

static UNTRACED void start_pong(void)
{
    pong();
    switch_stacks(&saved[1], saved[0]);
}

static void by_assembly(void)
{
    void **stacks = malloc(2 * (size_t)STACK);

    for (int i = 0; i < 2; i++) {
        void **top = stacks + (2 - i) * (STACK / sizeof *stacks);

        top[-2] = i ? start_pong : start_ping;
        saved[i] = top - 8;
    }
    pass(2, 0);
    here(3);
}
#endif

static APART void recurse(int depth)
{
    volatile char large[8000];

    large[0] = 1;
    if (depth)
        recurse(depth - 1);
    else
        here(1);
    large[0]++;
}

static void *large_frames(void *unused)
{
    recurse(299);
    return unused;
}

static void no_fibers(void)
{
    pthread_t thread;

    large_frames(NULL);
    pthread_create(&thread, NULL, large_frames, NULL);
    pthread_join(thread, NULL);
}

#define SCENARIO(name)                                                                             \
    if (strcmp(argv[argc - 1], #name) == 0)                                                        \
    name()

UNTRACED int main(int argc, char **argv)
{
    SCENARIO(linked);
    SCENARIO(on_own_stack);
    SCENARIO(moving);
    SCENARIO(abandoned);
    SCENARIO(jumps);
    SCENARIO(rewinds);
    SCENARIO(signal_stack);
    SCENARIO(no_fibers);
#ifndef _FORTIFY_SOURCE
    SCENARIO(jumps_between_stacks);
#endif
#ifdef __x86_64__
    SCENARIO(by_assembly);
#endif
    return 0;
}
