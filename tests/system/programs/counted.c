/* Scenarios for the PAPI counters: counted SCENARIO [ARGUMENT]. sde:::Test::n is `ticks`. */
#undef NDEBUG
#include <assert.h>
#include <corering.h>
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sde_lib.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 200 };

static long long ticks, double_ticks;
static long long level;
static double energy;
static float heat;
static const char *argument;
static pthread_barrier_t barrier;

static void tick(int count)
{
    ticks += count;
    double_ticks += 2LL * count;
    level -= count;
    energy += 0.25 * count;
    heat += 0.5f * (float)count;
}

static void *touch_pages(void *count)
{
    size_t page = (size_t)getpagesize(), size = (size_t)count * page;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    assert(memory != MAP_FAILED);
    madvise(memory, size, MADV_NOHUGEPAGE);
    errno = EDOM;
    CR_BEGIN("touch");
    for (size_t at = 0; at < size; at += page)
        memory[at] = 1;
    CR_END("touch");
    assert(errno == EDOM);
    munmap(memory, size);
    return NULL;
}

static void run_threads(int count, void *(*function)(void *))
{
    pthread_t threads[THREADS];

    for (long i = 0; i < count; i++)
        assert(pthread_create(&threads[i], NULL, function, (void *)(1000 * (i + 1))) == 0);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void faults(void)
{
    run_threads(3, touch_pages);
    CR_SCOPE("plain");
}

static void small_stack(void)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    assert(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
    assert(pthread_create(&thread, &attributes, touch_pages, (void *)1000) == 0);
    pthread_join(thread, NULL);
}

static void spans(void)
{
    for (int i = 1; i <= 3; i++) {
        CR_SCOPE_WITH("outer", "round:int", i);
        tick(100);
        CR_SCOPE("inner");
        tick(i);
    }
}

static void requests(void)
{
    cr_read_counters(CR_NAME("a"));
    tick(5);
    cr_read_counters(CR_NAME("b"));
    cr_reset_counters();
    tick(7);
    cr_read_counters(CR_NAME("c"));
    cr_use_counter_set(1);
    tick(9);
    cr_use_counter_set(1);
    cr_use_counter_set(2);
    cr_read_counters(CR_NAME("d"));
    cr_pause(CR_THREAD);
    cr_reset_counters();
    tick(1);
    cr_read_counters(CR_NAME("paused"));
    cr_resume(CR_THREAD);
    cr_read_counters(CR_NAME("e"));
}

static void naps(void)
{
    for (int i = 0; i < 12; i++) {
        CR_SCOPE("nap");
        tick(1);
        usleep(3000);
    }
}

static void forks(void)
{
    int status;

    touch_pages((void *)1000);
    if (fork() == 0) {
        touch_pages((void *)3000);
        pthread_exit(NULL); /* Runs both the thread's and the process's exit handlers. */
    }
    assert(wait(&status) > 0 && status == 0);
    touch_pages((void *)2000);
}

static int open_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    int count = 0;

    assert(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void *meet(void *unused)
{
    CR_SCOPE("meet");
    if (pthread_barrier_wait(&barrier) != 0) {
        int fd = open("/dev/null", O_RDONLY);

        assert(fd >= 0);
        close(fd);
    }
    pthread_barrier_wait(&barrier);
    return unused;
}

/* The argument is a limit on descriptors. */
static void crowd(void)
{
    struct rlimit limit;
    int before = open_descriptors();

    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = (rlim_t)atoi(argument);
    assert(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    pthread_barrier_init(&barrier, NULL, THREADS);
    run_threads(THREADS, meet);
    assert(open_descriptors() == before);
}

static void execs(void)
{
    CR_BEGIN("before exec");
    execlp("ls", "ls", "-l", "/proc/self/fd", NULL);
    abort();
}

static void *close_everything(void *unused)
{
    CR_SCOPE("closing");
    closefrom(3);
    for (int fd = 3; fd < 300; fd++)
        assert(open("/proc/self/exe", O_RDONLY) == fd);
    return unused;
}

static void closes(void)
{
    run_threads(1, close_everything);
    for (int fd = 3; fd < 300; fd++)
        assert(lseek(fd, 0, SEEK_CUR) == 0);
}

static void *cancel_self(void *unused)
{
    pthread_cancel(pthread_self());
    CR_BEGIN("cancelled");
    CR_END("cancelled");
    tick(1);
    pthread_testcancel();
    return unused;
}

static void cancels(void)
{
    run_threads(1, cancel_self);
    assert(ticks == 1);
}

static sigjmp_buf escape;

static void jump_out(int signal)
{
    siglongjmp(escape, signal);
}

static void jumps(void)
{
    static int rounds;
    cr_name name = cr_intern("interrupted");
    int cancel_state;

    signal(SIGALRM, jump_out);
    sigsetjmp(escape, 1);
    if (rounds++ < 20) {
        ualarm(200, 0);
        for (;;)
            cr_read_counters(name);
    }
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, &cancel_state);
    assert(cancel_state == PTHREAD_CANCEL_ENABLE);
    cr_read_counters(cr_intern("after"));
    puts("done");
}

static void has_papi(void)
{
    assert(dlopen("libpapi.so", RTLD_NOW));
    spans();
}

static void shows_maps(void)
{
    char line[1024];

    spans();
    FILE *maps = fopen("/proc/self/maps", "r");
    assert(maps);
    while (fgets(line, sizeof line, maps))
        fputs(line, stdout);
    fclose(maps);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"faults", faults},
        {"spans", spans},
        {"requests", requests},
        {"naps", naps},
        {"forks", forks},
        {"crowd", crowd},
        {"execs", execs},
        {"closes", closes},
        {"cancels", cancels},
        {"has_papi", has_papi},
        {"shows_maps", shows_maps},
        {"jumps", jumps},
        {"small_stack", small_stack},
    };
    papi_handle_t library = papi_sde_init("Test");

    papi_sde_register_counter(library, "n", PAPI_SDE_DELTA, PAPI_SDE_long_long, &ticks);
    papi_sde_register_counter(library, "twice", PAPI_SDE_DELTA, PAPI_SDE_long_long, &double_ticks);
    papi_sde_register_counter(library, "level", PAPI_SDE_INSTANT, PAPI_SDE_long_long, &level);
    papi_sde_register_counter(library, "energy", PAPI_SDE_DELTA, PAPI_SDE_double, &energy);
    papi_sde_register_counter(library, "heat", PAPI_SDE_DELTA, PAPI_SDE_float, &heat);
    argument = argc > 2 ? argv[2] : "";
    for (size_t i = 0; argc > 1 && i < sizeof scenarios / sizeof *scenarios; i++)
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return 0;
        }
    return 2;
}
