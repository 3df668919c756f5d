/* Records a made-up GPU through the public fields. argv[1] is the scene. The device's times are
 * laid out by arithmetic, and its work is recorded last and backwards, by a thread of its own. */
#include <corering.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { KERNEL, COPY, MAX_WORK = 100000 };
#define US 1000ull
#define MS 1000000ull

static struct work {
    const char *name;
    int sort, stream;
    cr_time start, end;
} works[MAX_WORK];
static int count;

static void launch(const char *name, int sort, int stream)
{
    works[count++] = (struct work){name, sort, .stream = stream};
    CR_SCOPE_WITH("cuLaunchKernel", CR_FIELDS_GPU_LAUNCH, count);
}

static cr_time place(int index, cr_time start, uint64_t ns)
{
    works[index].start = start;
    return works[index].end = start + ns;
}

static void wait_until(cr_time end)
{
    while (cr_now() < end)
        usleep(500);
    CR_END("cuStreamSynchronize");
}

static cr_time begin_wait(void)
{
    CR_BEGIN_WITH("cuStreamSynchronize", CR_FIELDS_GPU_WAIT, 0, 0, 7);
    return cr_now();
}

__attribute__((noinline)) static void decode_images(void)
{
    for (const clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 25;) {
        for (volatile int i = 0; i < 1000000; i++)
            continue;
    }
}

static void starved(void)
{
    for (int step = 0; step < 6; step++) {
        CR_BEGIN("load batch");
        decode_images();
        CR_END("load batch");
        CR_BEGIN_WITH("forward", CR_FIELDS_RANGE, 0);
        CR_BEGIN("inner");
        launch("gemm", KERNEL, 7);
        CR_END("inner");
        CR_END("forward");
        wait_until(place(step, begin_wait(), MS));
    }
}

/* The kernel on stream 8 starts first, and is not waited for. */
static void bound(void)
{
    launch("aside", KERNEL, 8);
    launch("solve", KERNEL, 7);
    launch("reduce", KERNEL, 7);
    launch("copy host to device", COPY, 9);

    const cr_time start = begin_wait();
    place(0, start, 50 * MS);
    place(3, start + 10 * MS, 100 * MS);
    wait_until(place(2, place(1, start + MS, 200 * MS), 20 * MS));
}

static void in_turns(int pairs, int first_sort, uint64_t first_ns, uint64_t second_ns,
                     uint64_t gap_ns)
{
    for (int i = 0; i < pairs; i++) {
        launch(first_sort == COPY ? "copy host to device" : "axpy", first_sort, 7);
        launch("axpy", KERNEL, 7);
    }

    cr_time at = begin_wait();
    for (int i = 0; i < count; i++)
        at = place(i, at + gap_ns, i % 2 ? second_ns : first_ns);
    wait_until(at);
}

static void *record_work(void *unused)
{
    enum { BATCH = 1000 };

    cr_set_thread_name(CR_GPU_RECORDER);
    for (int first = 0; first < count; first += BATCH) {
        for (int i = first + BATCH < count ? first + BATCH : count; i-- > first;) {
            const struct work *work = &works[i];

            cr_emit(cr_define(CR_SHAPE_INTERVAL, CR_FIELDS_GPU_WORK " bytes:uint pageable:uint"),
                    cr_intern(work->name),
                    (cr_arg[]){{work->stream},
                               {.u = work->start},
                               {.u = work->end},
                               {0},
                               {work->stream},
                               {work->sort},
                               {i + 1},
                               {work->sort * 100000000L},
                               {1}},
                    9);
        }
    }
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t recorder;

    cr_classify(CR_NAME("cuLaunchKernel"), CR_RUNTIME);
    cr_classify(CR_NAME("cuStreamSynchronize"), CR_WAITING);
    if (strcmp(argv[1], "starved") == 0)
        starved();
    else if (strcmp(argv[1], "bound") == 0)
        bound();
    else if (strcmp(argv[1], "small") == 0)
        in_turns(35000, KERNEL, US, US, 6 * US);
    else
        in_turns(5, COPY, 40 * MS, 10 * MS, 0);
    if (argc > 2)
        CR_COUNTER("gpu_records_lost", atoi(argv[2]));
    pthread_create(&recorder, NULL, record_work, NULL);
    return pthread_join(recorder, NULL);
}
