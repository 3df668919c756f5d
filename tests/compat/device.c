/* The GPU job of the stored trace of jobs. It records what the cuda adapter would for a copy of
 * 2 ms and a kernel of 5 ms, which the host waits for. */
#include <corering.h>
#include <unistd.h>

enum { DEVICE = 1, STREAM = 7, TRACK = 107, MS = 1000000 };
enum work { KERNEL, COPY };

static void launch(const char *call, uint64_t number)
{
    cr_emit(cr_define(CR_SHAPE_BEGIN, CR_FIELDS_GPU_LAUNCH), cr_intern(call),
            (cr_arg[]){{.u = number}}, 1);
    cr_end(cr_intern(call));
}

static void record_work(const char *name, enum work work, uint64_t launch, cr_time start,
                        cr_time end)
{
    const cr_arg args[] = {{.u = TRACK},  {.u = start}, {.u = end},   {.u = DEVICE},
                           {.u = STREAM}, {.i = work},  {.u = launch}};

    cr_emit(cr_define(CR_SHAPE_INTERVAL, CR_FIELDS_GPU_WORK), cr_intern(name), args, 7);
}

int main(void)
{
    cr_emit(cr_define(CR_SHAPE_BEGIN, CR_FIELDS_RANGE), CR_NAME("forward"), 0, 0);
    launch("cuMemcpyHtoDAsync", 1);
    launch("cuLaunchKernel", 2);
    cr_emit(cr_define(CR_SHAPE_BEGIN, CR_FIELDS_GPU_WAIT), CR_NAME("cuStreamSynchronize"),
            (cr_arg[]){{.u = 0}, {.i = DEVICE}, {.i = STREAM}}, 3);
    const cr_time start = cr_now();
    usleep(8000);
    CR_END("cuStreamSynchronize");
    CR_END("forward");
    record_work("upload", COPY, 1, start, start + 2 * MS);
    record_work("saxpy", KERNEL, 2, start + 2 * MS, start + 7 * MS);
    return 0;
}
