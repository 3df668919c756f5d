/* A CUDA program for the double of libcupti, which it brings with it. argv[1] is the scene. */
#include <nvtx3/nvToolsExt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/system/gpu/cupti_double.h"

#define CALL(name) CUPTI_DRIVER_TRACE_CBID_##name
#define MS 1000000ull
#define ON_DEVICE(sort, stream, launch, from, ns)                                                  \
    .kind = CUPTI_ACTIVITY_KIND_##sort, .deviceId = 1, .streamId = (stream),                       \
    .correlationId = (launch), .start = (from), .end = (from) + (ns)

static uint64_t busy_until;

/* When the next work starts. */
static uint64_t queue(uint64_t ns)
{
    const uint64_t now = double_now(), start = now > busy_until ? now : busy_until;

    busy_until = start + ns;
    return start;
}

static void add_kernel(const char *name, uint32_t launch, uint32_t graph, uint64_t start,
                       uint64_t ns)
{
    double_add(&(union record){.kernel = {ON_DEVICE(CONCURRENT_KERNEL, 7, launch, start, ns),
                                          .name = name, .graphId = graph, .gridX = 11, .gridY = 12,
                                          .gridZ = 13, .blockX = 21, .blockY = 22, .blockZ = 23}},
               start + ns);
}

static void launch_kernel(const char *name, uint64_t ns)
{
    const uint32_t launch = double_enter(CALL(cuLaunchKernel), NULL);

    add_kernel(name, launch, 0, queue(ns), ns);
    double_exit(CALL(cuLaunchKernel));
}

static void finish_call(CUpti_CallbackId call)
{
    while (double_now() < busy_until)
        usleep(200);
    double_exit(call);
}

static void synchronize(void)
{
    uint32_t stream = 7;

    double_enter(CALL(cuStreamSynchronize), &(cuStreamSynchronize_params){(CUstream)&stream});
    finish_call(CALL(cuStreamSynchronize));
}

static void copy(CUpti_CallbackId call, uint8_t direction, uint8_t host_memory, uint64_t bytes)
{
    const uint32_t launch = double_enter(call, NULL);
    const uint64_t start = queue(2 * MS);

    double_add(&(union record){.copy = {ON_DEVICE(MEMCPY, 8, launch, start, 2 * MS), .bytes = bytes,
                                        .copyKind = direction, .srcKind = host_memory}},
               busy_until);
    finish_call(call);
}

static void tour(void)
{
    double_enter(CALL(cuMemAlloc_v2), NULL);
    double_exit(CALL(cuMemAlloc_v2));
    copy(CALL(cuMemcpyHtoDAsync_v2), CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
         CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE, 8000000);
    nvtxRangePushA("forward");
    launch_kernel("_Z4axpyIfEvPT_i", 30 * MS);
    nvtxRangePop();
    synchronize();

    uint32_t launch = double_enter(CALL(cuGraphLaunch), NULL);
    add_kernel("first_node", launch, 5, queue(MS), MS);
    add_kernel("second_node", launch, 5, queue(MS), MS);
    double_exit(CALL(cuGraphLaunch));

    launch = double_enter(CALL(cuMemsetD8Async), NULL);
    uint64_t start = queue(MS);
    double_add(
        &(union record){.set = {ON_DEVICE(MEMSET, 7, launch, start, MS), .bytes = 64, .value = 9}},
        busy_until);
    double_exit(CALL(cuMemsetD8Async));

    launch = double_enter(CALL(cuMemcpyPeerAsync), NULL);
    start = queue(MS);
    double_add(&(union record){.peer = {ON_DEVICE(MEMCPY2, 8, launch, start, MS), .bytes = 128,
                                        .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP}},
               busy_until);
    double_exit(CALL(cuMemcpyPeerAsync));
    copy(CALL(cuMemcpyDtoH_v2), CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
         4000000);
}

/* The device's clock is 5 ms behind, and one kernel has no times. */
static void odd_times(void)
{
    usleep(10000);

    const uint64_t before = double_now();
    const uint32_t launch = double_enter(CALL(cuGraphLaunch), NULL);
    add_kernel("early", launch, 1, before - 5 * MS, MS);
    add_kernel("untimed", launch, 1, 0, 0);
    double_exit(CALL(cuGraphLaunch));
    usleep(5000);
}

/* There is always an unfinished kernel. */
static void never_rest(void)
{
    for (;;) {
        launch_kernel("endless", 100 * MS);
        while (double_now() + 150 * MS < busy_until)
            usleep(1000);
    }
}

/* All is launched at once, and the GPU never gets past the first 600. */
static void run_far_ahead(void)
{
    double_is_stuck = 1;
    for (int i = 0; i < 1000; i++)
        launch_kernel("queued", i < 600 ? 1000 : 3600000 * MS);
    double_is_stuck = 0;
    pause();
}

static void launch_with_long_name(void)
{
    static char name[1 << 20] = "_Z1f";

    memset(name + 4, 'i', sizeof name - 5);
    launch_kernel(name, 1000);
    synchronize();
}

static uint64_t other_clock(void)
{
    return 1;
}

static void launch_and_wait(const char *name, int count)
{
    for (int i = 0; i < count; i++)
        launch_kernel(name, 1000);
    synchronize();
}

static void ignore(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *site)
{
    (void)data, (void)domain, (void)id, (void)site;
}

static void start_own_profiler(void)
{
    CUpti_SubscriberHandle handle;

    printf("own profiler: %d\n", cuptiSubscribe(&handle, ignore, NULL));
    printf("on the default clock: %d\n",
           llabs((long long)(double_now() / (1000 * MS)) - time(NULL)) < 3600);
}

/* As Python's workers: one forked before CUDA starts, one spawned, and one forked after. */
static void workers(char *program)
{
    if (fork() == 0) {
        double_init();
        launch_and_wait("forked", 3);
        _exit(0);
    }
    double_init();
    launch_and_wait("parent", 3);
    if (fork() == 0)
        execl(program, program, "plain", NULL);
    if (fork() == 0)
        exit(0);
    while (wait(NULL) > 0)
        continue;
}

#define IS(scene) (strcmp(argv[1], scene) == 0)

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    if (IS("workers"))
        workers(argv[0]);
    if (IS("profiler_first"))
        start_own_profiler();
    double_init();
    if (IS("tour")) {
        tour();
    } else if (IS("odd_times")) {
        odd_times();
    } else if (IS("never_rest")) {
        never_rest();
    } else if (IS("far_ahead")) {
        run_far_ahead();
    } else if (IS("long_name")) {
        launch_with_long_name();
    } else if (IS("flood")) {
        double_is_stuck = 1;
        launch_and_wait("flood", 200000);
        double_is_stuck = 0;
    } else if (!IS("workers")) {
        double_is_stuck = IS("stuck") ? 2 : 0;
        launch_and_wait("plain", 3);
    }
    if (IS("profiler_later")) {
        start_own_profiler();
        launch_and_wait("unseen", 3);
    }
    if (IS("own_clock")) {
        cuptiActivityRegisterTimestampCallback(other_clock);
        printf("own clock: %d\n", double_now() == other_clock());
    }
    puts("done");
    return 0;
}
