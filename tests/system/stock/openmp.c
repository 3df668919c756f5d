/* One OpenMP scenario per argument. Each prints a result that shows the runtime did its job. */
#include <omp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static __attribute__((noinline)) long regions(void)
{
    long sum = 0;

    for (int round = 0; round < 3; round++) {
#pragma omp parallel num_threads(3) reduction(+ : sum) /* line: region */
        {
#pragma omp for schedule(dynamic) /* line: loop */
            for (int i = 0; i < 100; i++)
                sum += i;
#pragma omp barrier
        }
        usleep(1000);
    }
    return sum;
}

static long worksharing(void)
{
    static _Atomic long sum;
    static volatile unsigned long long wide = 10;
    static int chain[10];
    long order = 0;

#pragma omp parallel for schedule(guided) num_threads(2)
    for (int i = 0; i < 10; i++)
        sum += i;
#pragma omp parallel sections num_threads(2)
    {
#pragma omp section
        sum += 100;
#pragma omp section
        sum += 200;
    }
#pragma omp parallel num_threads(2)
    {
#pragma omp for schedule(runtime) nowait
        for (unsigned long long i = 0; i < wide; i++)
            sum += 1000;
#pragma omp for schedule(dynamic) ordered
        for (int i = 0; i < 5; i++) {
#pragma omp ordered
            order = order * 2 + i;
        }
#pragma omp for schedule(dynamic) ordered(1)
        for (int i = 1; i < 10; i++) {
#pragma omp ordered depend(sink : i - 1)
            chain[i] = chain[i - 1] + 1;
#pragma omp ordered depend(source)
        }
#pragma omp parallel num_threads(2)
        sum += 100000;
    }
    return sum + order * 1000000 + chain[9];
}

/* A diamond, then a task whose predecessor has long finished. */
static long graph(void)
{
    long a = 0, b = 0, c = 0;

#pragma omp parallel num_threads(2)
#pragma omp single
    {
#pragma omp task depend(out : a) shared(a) /* line: task */
        a = 1;
#pragma omp task depend(in : a) depend(out : b) shared(a, b)
        b = a + 1;
#pragma omp task depend(in : a) depend(mutexinoutset : c) shared(a, c)
        c = a + 2;
#pragma omp task depend(in : b, c) depend(inout : a) shared(a, b, c)
        a = b * c;
#pragma omp taskwait
        omp_depend_t object;
#pragma omp depobj(object) depend(inout : a)
#pragma omp task depend(depobj : object) shared(a)
        a++;
#pragma omp taskwait
    }
    return a;
}

/* Enough addresses and readers that the adapter's tables must grow. */
static long fan(void)
{
    static long cells[101];

#pragma omp parallel num_threads(2)
#pragma omp single
    for (int round = 0; round < 2; round++) {
#pragma omp task depend(inout : cells[0])
        cells[0]++;
        for (int i = 1; i <= 100; i++) {
#pragma omp task depend(in : cells[0]) depend(inout : cells[i])
            cells[i] += cells[0];
        }
    }
    return cells[100];
}

static long fibonacci(int n)
{
    long x = 0, y = 0;

    if (n < 2)
        return n;
#pragma omp task shared(x)
    x = fibonacci(n - 1);
#pragma omp task shared(y) if (n > 5)
    y = fibonacci(n - 2);
#pragma omp taskwait
    return x + y;
}

static long recursion(void)
{
    long result = 0;

#pragma omp parallel num_threads(3)
#pragma omp single
    result = fibonacci(12);
    return result;
}

static long untied(void)
{
    _Atomic long steps = 0;

#pragma omp parallel num_threads(2)
#pragma omp single
    for (int i = 0; i < 20; i++) {
#pragma omp task untied shared(steps)
        {
            steps++;
#pragma omp taskyield
            steps++;
        }
    }
    return steps;
}

/* Every way in which a runtime reads or writes a task's data. */
static long task_data(void)
{
    static volatile unsigned long long wide = 100;
    struct {
        _Alignas(32) long items[500];
    } large = {{[499] = 7}};
    _Atomic long sum = 0;
    long reduced = 0, in_loop = 0;

#pragma omp parallel num_threads(2) reduction(task, + : reduced)
#pragma omp single
    {
        omp_event_handle_t event = 0, other = 0;

#pragma omp task firstprivate(large) shared(sum)
        sum += large.items[499];
#pragma omp task detach(event) shared(sum)
        {
            sum += 10;
            omp_fulfill_event(event);
        }
#pragma omp task detach(other) firstprivate(large) shared(sum)
        {
            sum += large.items[499];
            omp_fulfill_event(other);
        }
#pragma omp task in_reduction(+ : reduced)
        reduced += 1000000;
#pragma omp taskloop num_tasks(4) reduction(+ : in_loop)
        for (int i = 0; i < 100; i++)
            in_loop += i;
#pragma omp taskloop num_tasks(5) firstprivate(large) shared(sum)
        for (unsigned long long i = 0; i < wide; i++)
            sum += (long)i * large.items[499];
    }
    return sum + reduced + in_loop;
}

static long cancellation(void)
{
    _Atomic long reached = 0;

#pragma omp parallel num_threads(3)
    {
#pragma omp cancel parallel if (omp_get_thread_num() == 1)
#pragma omp barrier
        reached++;
    }
    return reached;
}

static _Atomic int stage;

static void await_stage(int wanted)
{
    while (stage < wanted)
        usleep(100);
}

/* Long enough for the other thread to go from announcing its request to making it. */
static void hold(int at)
{
    stage = at;
    await_stage(at + 1);
    usleep(250000);
}

static long locks(void)
{
    omp_lock_t lock;
    omp_nest_lock_t nest;
    long failed = 0;

    omp_init_lock(&lock);
    omp_init_nest_lock(&nest);
#pragma omp parallel num_threads(2) shared(failed)
    if (omp_get_thread_num() == 1) {
        fprintf(stderr, "%ld\n", syscall(SYS_gettid));
#pragma omp critical
        hold(1);
        omp_set_lock(&lock);
        hold(3);
        omp_unset_lock(&lock);
    } else {
        await_stage(1);
        stage = 2;
#pragma omp critical
        failed = 0;
        await_stage(3);
        failed += !omp_test_lock(&lock);
        stage = 4;
        omp_set_lock(&lock);
        omp_unset_lock(&lock);
    }
    omp_set_nest_lock(&nest);
    omp_set_nest_lock(&nest);
    failed += 10 * omp_test_nest_lock(&nest);
    for (int i = 0; i < 3; i++)
        omp_unset_nest_lock(&nest);
#pragma omp critical(named)
    failed += 100;
    return failed;
}

/* Thread 1 is late, and leaves tasks for the closing barrier. Then the team is idle. */
static long straggler(void)
{
    static _Atomic long done;

    for (int round = 0; round < 2; round++) {
#pragma omp parallel num_threads(3)
        if (omp_get_thread_num() == 1) {
            usleep(100000);
            for (int i = 0; i < 3; i++) {
#pragma omp task
                done++;
            }
        }
        usleep(50000);
    }
    return done;
}

#ifndef __clang__
void GOMP_parallel_start(void (*body)(void *), void *data, unsigned threads);
void GOMP_parallel_end(void);

static void count_thread(void *count)
{
    ++*(_Atomic long *)count;
}

/* As GCC 4.8 and older compiled a region. */
static long old_region(void)
{
    _Atomic long count = 0;

    GOMP_parallel_start(count_thread, (void *)&count, 3);
    count_thread((void *)&count);
    GOMP_parallel_end();
    return count;
}
#endif

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        long (*run)(void);
    } scenarios[] = {
        {"regions", regions},       {"worksharing", worksharing}, {"graph", graph},
        {"recursion", recursion},   {"task_data", task_data},     {"cancellation", cancellation},
        {"locks", locks},           {"untied", untied},           {"fan", fan},
        {"straggler", straggler},
#ifndef __clang__
        {"old_region", old_region},
#endif
    };

    for (size_t i = 0; argc == 2 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0)
            return printf("%ld\n", scenarios[i].run()) < 0;
    }
    return 2;
}
