#include "libproducer/adapters/functions/stack.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FIRST_BYTES 4096
#define GRAIN 1024 /* Of the list. */
#define NODE_BITS 13
#define LEAST_THREAD_STACK (16u << 10)
#define MOST_MAIN_STACK (1ull << 40)

/* System calls are made directly: adapters and sanitizers stand in front of libc's. */
static void *map_zeros(size_t size)
{
    long block =
        syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    return block == -1 ? NULL : (void *)block;
}

struct stack *stack_new(enum stack_kind kind)
{
    struct stack *stack = map_zeros(FIRST_BYTES);

    if (stack)
        *stack = (struct stack){.frames = (struct frame *)(stack + 1),
                                .capacity = (FIRST_BYTES - sizeof *stack) / sizeof(struct frame),
                                .kind = kind,
                                .is_taken = true};
    return stack;
}

/* The old frames stay mapped, since a hook that this handler interrupted may be writing there. */
bool stack_make_room(struct stack *stack)
{
    if (stack->depth + 1 < stack->capacity)
        return true;

    struct frame *frames = map_zeros(4 * stack->capacity * sizeof *frames);

    if (!frames)
        return false;
    for (size_t i = 0; i <= stack->depth; i++)
        frames[i] = stack->frames[i];
    stack->frames = frames;
    stack->capacity *= 4;
    return true;
}

bool stack_holds(const struct stack *stack, uintptr_t sp)
{
    if (stack->high)
        return stack->low <= sp && sp < stack->high;
    return sp + STACK_NEAR >= (stack->depth ? stack_top(stack)->sp : stack->start) &&
           sp <= stack->start + STACK_NEAR;
}

/* ---- The list of stacks by address: a tree of three levels, which only grows ---- */

typedef void *_Atomic list_entry;

static list_entry *entry_for(uintptr_t address, bool may_grow)
{
    static list_entry root[1u << NODE_BITS];
    list_entry *node = root;

    for (int level = 2;; level--) {
        list_entry *entry = &node[(address / GRAIN >> level * NODE_BITS) % COUNT(root)];
        void *none = NULL;

        if (level == 0)
            return entry;
        if (!(node = *entry) && may_grow && (node = map_zeros(sizeof root)) &&
            !atomic_compare_exchange_strong(entry, &none, node)) {
            syscall(SYS_munmap, node, sizeof root);
            node = none;
        }
        if (!node)
            return NULL;
    }
}

static struct stack *listed_at(uintptr_t address)
{
    list_entry *entry = entry_for(address, false);

    return entry ? *entry : NULL;
}

static bool take(struct stack *stack)
{
    /* [stack] Pairs with the store in stack_put_down(): the frames come with it. */
    return stack && stack->kind == STACK_OF_FIBER &&
           !atomic_exchange_explicit(&stack->is_taken, true, memory_order_acquire);
}

/* It stays taken. Readers cut off its open spans. */
static void give_up(struct stack *own, struct stack *fiber)
{
    if (fiber->depth)
        cr_track_step(FIBER_NAME, stack_track(fiber), CR_DESTROY);
    fiber->next = own->next;
    own->next = fiber;
}

/* A fiber whose start is written over has lost its memory to this one. */
static void list(struct stack *own, struct stack *stack, uintptr_t address)
{
    list_entry *entry = entry_for(address, true);
    struct stack *old = entry ? atomic_exchange(entry, stack) : NULL;

    if (old && old->start / GRAIN == address / GRAIN && take(old))
        give_up(own, old);
}

struct stack *stack_start_fiber(struct stack *own, uintptr_t sp)
{
    struct stack *fiber = listed_at(sp);

    if (fiber && fiber->start / GRAIN == sp / GRAIN && take(fiber))
        give_up(own, fiber);
    if ((fiber = own->next))
        own->next = fiber->next;
    else if (!(fiber = stack_new(STACK_OF_FIBER)))
        return NULL;
    fiber->depth = fiber->low = fiber->high = fiber->departure = 0;
    fiber->entry = fiber->link = NULL;
    fiber->start = fiber->listed_low = sp;
    list(own, fiber, sp);
    return fiber;
}

void stack_put_down(struct stack *own, struct stack *fiber)
{
    uintptr_t lowest = fiber->depth ? stack_top(fiber)->sp : fiber->start;

    if (listed_at(fiber->start) != fiber)
        return give_up(own, fiber);
    if (fiber->departure && stack_holds(fiber, fiber->departure))
        lowest = MIN(lowest, fiber->departure);
    while (fiber->listed_low / GRAIN > lowest / GRAIN)
        list(own, fiber, fiber->listed_low -= GRAIN);
    /* [stack] Pairs with the exchange in take(). */
    atomic_store_explicit(&fiber->is_taken, false, memory_order_release);
}

struct stack *stack_pick_up(uintptr_t sp)
{
    /* Upwards, since calls go down. Last comes a return from the outermost function. */
    for (uintptr_t step = 0; step <= STACK_NEAR + GRAIN; step += GRAIN) {
        struct stack *fiber = listed_at(step > STACK_NEAR ? sp - GRAIN : sp + step);

        /* A first look without taking it, which would hide it from the thread that resumes it. */
        if (!fiber || !fiber->depth || fiber->is_taken || sp > fiber->start + GRAIN ||
            (fiber->high && !stack_holds(fiber, sp)))
            continue;
        if (take(fiber))
            return fiber;
    }
    return NULL;
}

/* ---- A thread's own stack ---- */

static pthread_t main_thread;

__attribute__((constructor)) static void note_main_thread(void)
{
    main_thread = pthread_self();
}

static bool is_main_thread(void)
{
    return main_thread ? main_thread == pthread_self() : syscall(SYS_gettid) == getpid();
}

/* Where the mapping that holds an address starts, or 0. pthread_getattr_np() would allocate. */
static uintptr_t start_of_mapping(uintptr_t address)
{
    long fd = syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC), size;
    uintptr_t start = 0, number = 0;
    bool in_number = true;
    char text[256];

    while (fd >= 0 && number <= address && (size = syscall(SYS_read, fd, text, sizeof text)) > 0) {
        for (const char *at = text; at < text + size && number <= address; at++) {
            if (*at == '\n') {
                in_number = true;
                number = 0;
            } else if (in_number && *at == '-') {
                in_number = false;
                start = number;
            } else if (in_number) {
                number = number * 16 + (*at <= '9' ? *at - '0' : *at - 'a' + 10);
            }
        }
    }
    if (fd >= 0)
        syscall(SYS_close, fd);
    return start;
}

void stack_measure_own(struct stack *own)
{
    struct rlimit limit = {0};

    /* The main thread's limit may have been raised since the last time. */
    if (is_main_thread() && syscall(SYS_prlimit64, 0, RLIMIT_STACK, NULL, &limit) == 0) {
        own->low = own->high - MIN(limit.rlim_cur, MIN(MOST_MAIN_STACK, own->high));
    } else if (!own->knows_bounds) {
        own->low = start_of_mapping(own->high);
        own->knows_bounds = true;
    }
}

/* glibc puts a thread's descriptor at the top of its stack, and gives both to a later thread. */
struct stack *stack_of_thread(void)
{
    uintptr_t descriptor = (uintptr_t)pthread_self();
    list_entry *entry = entry_for(descriptor, true);
    struct stack *own = entry ? *entry : NULL;

    if (!own || own->kind != STACK_OF_THREAD || own->start != descriptor)
        own = stack_new(STACK_OF_THREAD);
    if (!own)
        return NULL;
    if (entry)
        *entry = own;
    own->depth = own->knows_bounds = 0;
    own->start = descriptor;
    own->high = is_main_thread() ? getauxval(AT_RANDOM) : descriptor;
    own->low = own->high - LEAST_THREAD_STACK;
    return own;
}
