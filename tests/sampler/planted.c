/* Programs whose stacks and times are known: planted MODE [MILLISECONDS [ARGUMENT...]] */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Neither inlined nor cloned, and with something left to do after its last call. */
#ifdef __clang__
#define KEPT __attribute__((noinline, used)) static
#else
#define KEPT __attribute__((noipa, used)) static
#endif
#define NO_TAIL_CALL __asm__ volatile("")
#define BURN(condition)                                                                            \
    for (const double end = seconds(CLOCK_THREAD_CPUTIME_ID) + length;                             \
         seconds(CLOCK_THREAD_CPUTIME_ID) < end && (condition);)                                   \
        for (int i = 0; i < 99999; i++)

static double length = 0.06;
static char **arguments;
static volatile long counter;

KEPT double seconds(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

KEPT void leaf(void)
{
    BURN(1)
    counter++;
}

__attribute__((always_inline)) static inline void folded(void)
{
    leaf(); /* line: call of leaf */
    NO_TAIL_CALL;
}

KEPT void middle(void)
{
    folded(); /* line: call of folded */
}

KEPT void outer(void)
{
    middle();
    NO_TAIL_CALL;
}

KEPT void handler(int number)
{
    leaf();
    counter += number;
}

KEPT void interrupted(void)
{
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    NO_TAIL_CALL;
}

/* GCC describes such a frame with expressions. */
KEPT void realigned(void)
{
    _Alignas(128) volatile char aligned[128];
    volatile char *variable = __builtin_alloca(counter % 16 + 16);

    aligned[0] = variable[0] = 1;
    leaf();
    counter += aligned[0];
}

KEPT void clock_reader(void)
{
    BURN(1)
    seconds(CLOCK_MONOTONIC);
}

KEPT void exit_now(int number)
{
    _exit(number != SIGVTALRM);
}

/* A stub is too short to be hit, unless it jumps to itself. */
KEPT void stub_caller(void)
{
#ifdef __x86_64__
    const struct itimerval later = {.it_value.tv_usec = (long)(length * 1e6)};
    char *stub;
    int distance;

    __asm__("lea getppid@plt(%%rip), %0" : "=r"(stub));
    char *jump = memmem(stub, 16, "\xff\x25", 2);
    memcpy(&distance, jump + 2, sizeof distance);
    memcpy(jump + 6 + distance, &stub, sizeof stub);
    signal(SIGVTALRM, exit_now);
    setitimer(ITIMER_VIRTUAL, &later, NULL);
    counter += getppid();
#endif
}

/* Two threads hand a byte back and forth. */
static void *echo(void *argument)
{
    const int *ends = argument;

    for (char byte; read(ends[0], &byte, 1) == 1;)
        counter += write(ends[3], &byte, 1);
    return NULL;
}

KEPT void switcher(void)
{
    pthread_t thread;
    static int ends[4];
    char byte = 0;

    if (pipe(ends) != 0 || pipe(ends + 2) != 0 || pthread_create(&thread, NULL, echo, ends) != 0)
        exit(1);
    for (long rounds = atol(arguments[0]); rounds--;)
        counter += write(ends[1], &byte, 1) + read(ends[2], &byte, 1);
    printf("%.0f\n", seconds(CLOCK_PROCESS_CPUTIME_ID) * 1e9);
}

KEPT void large_frame(void)
{
    const size_t size = strtoul(arguments[0], NULL, 10);
    char *array = memset(__builtin_alloca(size), 1, size);

    leaf();
    __asm__ volatile("" : : "r"(array) : "memory");
}

KEPT void generator(void)
{
#ifdef __x86_64__
    /* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#else
    /* stp x29, x30, [sp, -16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 16; ret */
    static const unsigned code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#endif
    char *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANON, -1, 0);
    char path[64];

    memcpy(page, code, sizeof code);
    __builtin___clear_cache(page, page + sizeof code);
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "nonsense\n%lx 1000 earlier\n%lx %zx jitted code\n", (long)page, (long)page,
            sizeof code);
    if (arguments[0] && fchown(fileno(map), atoi(arguments[0]), -1) != 0)
        exit(1);
    fclose(map);
    ((void (*)(void (*)(void)))page)(leaf);
    NO_TAIL_CALL;
}

/* Each argument is a library to load, call and unload, or a shell command after a '!'. */
KEPT void loader(void)
{
#ifndef STATIC
    void *library = NULL;

    for (char **word = arguments; *word; word++) {
        if (**word == '!') {
            counter += system(*word + 1);
            continue;
        }
        if (library)
            dlclose(library);
        library = dlopen(*word, RTLD_NOW);
        ((void (*)(void (*)(void)))dlsym(library, "enter"))(leaf);
    }
#endif
}

KEPT void in_kernel(void)
{
    static char buffer[1 << 18];
    const int fd = open("/dev/zero", O_RDONLY);

    for (const double end = seconds(CLOCK_THREAD_CPUTIME_ID) + length;
         seconds(CLOCK_THREAD_CPUTIME_ID) < end;)
        counter += read(fd, buffer, sizeof buffer);
    leaf();
}

/* Prints its name, and its time running, waiting for a core, and in all. */
KEPT void *timed(void *name)
{
    const double start = seconds(CLOCK_MONOTONIC);
    char text[100] = "";

    pthread_setname_np(pthread_self(), name);
    leaf();
    if (strcmp(name, "sleeper") == 0)
        usleep((useconds_t)(2e6 * length));
    FILE *file = fopen("/proc/thread-self/schedstat", "r");
    if (fgets(text, sizeof text, file))
        printf("%s %.0f %s", (char *)name, (seconds(CLOCK_MONOTONIC) - start) * 1e9, text);
    return NULL;
}

KEPT void rivals(void)
{
    pthread_t threads[2];
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    pthread_create(&threads[0], NULL, timed, "spinner");
    pthread_create(&threads[1], NULL, timed, "sleeper");
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}

static void *nothing(void *unused)
{
    return unused;
}

static void *churn(void *unused)
{
    for (pthread_t thread; usleep(200) == 0;)
        if (pthread_create(&thread, NULL, nothing, NULL) == 0)
            pthread_join(thread, NULL);
    return unused;
}

static void *idle(void *unused)
{
    pthread_setname_np(pthread_self(), "idle");
    pause();
    return unused;
}

/* Works once for each letter that it reads, and repeats it: 'c' in a child, others itself. */
KEPT void server(void)
{
    pthread_t thread;
    char letter;

    for (int i = 0; i < atoi(arguments[0]); i++)
        pthread_create(&thread, NULL, idle, NULL);
    if (arguments[1])
        pthread_create(&thread, NULL, churn, NULL);
    while (read(0, &letter, 1) == 1) {
        if (letter != 'c')
            outer();
        else if (fork() == 0)
            realigned(), _exit(0);
        wait(NULL);
        counter += write(1, &letter, 1);
    }
}

static void *replace(void *unused)
{
    execv(arguments[0], arguments);
    return unused;
}

KEPT void exec_in_thread(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, replace, NULL);
    pause();
}

/* As Docker does. */
KEPT void confined(void)
{
    struct sock_filter filter[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                   BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_perf_event_open, 0, 1),
                                   BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM),
                                   BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};

    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, filter}) == 0)
        replace(NULL);
    exit(1);
}

int main(int argc, char **argv)
{
#define MODE(function)                                                                             \
    {                                                                                              \
#function, function                                                                        \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {MODE(outer),       MODE(interrupted),    MODE(realigned), MODE(clock_reader),
                 MODE(stub_caller), MODE(large_frame),    MODE(generator), MODE(loader),
                 MODE(in_kernel),   MODE(exec_in_thread), MODE(rivals),    MODE(server),
                 MODE(confined),    MODE(switcher)};

    if (argc > 2)
        length = atof(argv[2]) / 1000;
    arguments = argv + (argc > 2 ? 3 : argc);
    for (size_t i = 0; argc > 1 && i < sizeof modes / sizeof *modes; i++)
        if (strstr(argv[1], modes[i].name))
            modes[i].run();
    return 0;
}
