/* awkward CASE [ARGUMENT]: programs that tend to break tracers. */
#include <corering.h>
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static char **arguments;

static void in_thread(void *(*function)(void *))
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, function, NULL) != 0)
        exit(1);
    pthread_join(thread, NULL);
}

static void forks(void)
{
    CR_SCOPE("parent");
    /* _Fork() runs no atfork handlers. */
    for (int way = 0; way < 2; way++) {
        if ((way ? _Fork() : fork()) == 0) {
            CR_COUNTER("child", getpid());
            _exit(0);
        }
        wait(NULL);
    }
    CR_COUNTER("after", getpid());
}

static void *count_own_pid(void *unused)
{
    CR_COUNTER("pid", getpid());
    return unused;
}

/* Something else has the child join the session before the thread that forked records again. */
static void forks_and_joins_first(void)
{
    pthread_t thread;

    count_own_pid(NULL);
    for (int way = 0; way < 2; way++) {
        if (_Fork() == 0) {
            if (way)
                cr_new_id();
            else if (pthread_create(&thread, NULL, count_own_pid, NULL) == 0)
                pthread_join(thread, NULL);
            count_own_pid(NULL);
            count_own_pid(NULL);
            _exit(0);
        }
        wait(NULL);
    }
}

static void becomes_daemon(void)
{
    CR_MARK("before");
    if (daemon(0, 0) != 0)
        exit(1);
    usleep(500000);
    CR_MARK("after");
}

static void *exec_self(void *unused)
{
    CR_BEGIN("execs");
    execl(arguments[0], arguments[0], "one_event", NULL);
    return unused;
}

static void execs(void)
{
    CR_BEGIN("main");
    in_thread(exec_self);
}

/* The child waits for the end of its input. */
static void leaves_child_to_exec(void)
{
    CR_MARK("before");
    if (fork() == 0 && getchar() == EOF)
        exec_self(NULL);
}

static void one_event(void)
{
    CR_COUNTER("pid", getpid());
}

static void loads_plugin(void)
{
    for (int i = 0; i < 3; i++) {
        void *plugin = dlopen(arguments[2], RTLD_NOW);

        ((void (*)(void))dlsym(plugin, "plugin_work"))();
        dlclose(plugin);
    }
}

static _Atomic long handled;

static void on_signal(int number)
{
    (void)number;
    CR_SCOPE("handler");
    CR_COUNTER("handled", handled++);
}

static void *first_event_in_handler(void *unused)
{
    raise(SIGALRM);
    return unused;
}

static void signals(void)
{
    long count = 0;

    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
    in_thread(first_event_in_handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    for (; count < 100000; count++)
        CR_COUNTER("main", count);
    while (handled < 20)
        pause();
    signal(SIGALRM, SIG_IGN);
    printf("%ld %ld\n", count, handled);
}

static void at_thread_exit(void *key)
{
    static __thread int rounds;

    CR_SCOPE("thread destructor");
    usleep(150000);
    if (++rounds < 3)
        pthread_setspecific(*(pthread_key_t *)key, key);
}

static void *with_destructor(void *unused)
{
    static pthread_key_t key;

    CR_MARK("thread");
    pthread_key_create(&key, at_thread_exit);
    pthread_setspecific(key, &key);
    return unused;
}

static void at_exit(void)
{
    CR_MARK("atexit");
}

static int is_edges;

__attribute__((constructor(101))) static void constructor(int argc, char **argv)
{
    is_edges = argc > 1 && strcmp(argv[1], "edges") == 0;
    if (is_edges)
        CR_MARK("constructor");
}

__attribute__((destructor(101))) static void destructor(void)
{
    if (is_edges)
        CR_MARK("destructor");
}

static void edges(void)
{
    atexit(at_exit);
    in_thread(with_destructor);
}

static void closes_everything(void)
{
    CR_SCOPE("open throughout");
    close_range(0, ~0U, 0);
    usleep(600000);
    if (dup(0) != -1 || fork() == 0)
        one_event();
    else
        wait(NULL);
}

static void *short_thread(void *unused)
{
    CR_MARK("short");
    return unused;
}

static void many_threads(void)
{
    for (long i = strtol(arguments[2], NULL, 10); i > 0; i--)
        in_thread(short_thread);
}

static void many_processes(void)
{
    for (long i = strtol(arguments[2], NULL, 10); i > 0; i--) {
        if (fork() == 0) {
            CR_BEGIN("process");
            usleep(1000);
            CR_END("process");
            _exit(0);
        }
        if (i % 8 == 1)
            while (wait(NULL) > 0)
                continue;
    }
}

static void jumps(void)
{
    static jmp_buf back;

    CR_SCOPE("outer");
    if (!setjmp(back)) {
        CR_BEGIN("left");
        CR_BEGIN("left too");
        longjmp(back, 1);
    }
}

static void migrates(void)
{
    cpu_set_t allowed, one;

    sched_getaffinity(0, sizeof allowed, &allowed);
    for (int i = 0, cpu = 0; i < 300; i++) {
        do
            cpu = (cpu + 1) % CPU_SETSIZE;
        while (!CPU_ISSET(cpu, &allowed));
        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        sched_setaffinity(0, sizeof one, &one);
        CR_MARK_WITH("here", "i:int cpu:int", i, cpu);
    }
}

static void *named_late(void *unused)
{
    CR_MARK("first");
    prctl(PR_SET_NAME, "named late");
    return unused;
}

static void renames(void)
{
    in_thread(named_late);
}

static void crashes(void)
{
    CR_SCOPE("outer");
    CR_SCOPE("inner");
    CR_COUNTER("last words", 42);
    prctl(PR_SET_DUMPABLE, 0);
    signal(SIGSEGV, SIG_DFL);
    raise(SIGSEGV);
}

static void lazy_arguments(void)
{
    int evaluated = 0;

    CR_COUNTER("lazy", ++evaluated);
    CR_GAUGE("lazy", ++evaluated);
    CR_MARK_WITH("lazy", "n:int", ++evaluated);
    printf("%d\n", evaluated);
}

static pthread_barrier_t turn;

static void *bystander(void *unused)
{
    for (int step = 0; step < 4; step++) {
        pthread_barrier_wait(&turn);
        CR_COUNTER("other", step);
        pthread_barrier_wait(&turn);
    }
    return unused;
}

static void pauses(void)
{
    pthread_t thread;

    pthread_barrier_init(&turn, NULL, 2);
    pthread_create(&thread, NULL, bystander, NULL);
    for (int step = 0; step < 4; step++) {
        if (step == 1)
            cr_pause(CR_THREAD);
        if (step == 2) {
            cr_resume(CR_THREAD);
            cr_pause(CR_PROCESS);
        }
        if (step == 3)
            cr_resume(CR_PROCESS);
        CR_COUNTER("own", step);
        pthread_barrier_wait(&turn);
        pthread_barrier_wait(&turn);
    }
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
#define CASE(function)                                                                             \
    {                                                                                              \
#function, function                                                                        \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {CASE(forks),
                 CASE(forks_and_joins_first),
                 CASE(becomes_daemon),
                 CASE(execs),
                 CASE(one_event),
                 CASE(loads_plugin),
                 CASE(signals),
                 CASE(edges),
                 CASE(closes_everything),
                 CASE(many_threads),
                 CASE(many_processes),
                 CASE(jumps),
                 CASE(migrates),
                 CASE(renames),
                 CASE(crashes),
                 CASE(lazy_arguments),
                 CASE(pauses),
                 CASE(leaves_child_to_exec)};

    arguments = argv;
    for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++)
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            return 0;
        }
    return 2;
}
