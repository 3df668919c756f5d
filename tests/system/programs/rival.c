/* rival before|after|foreign|leaves|probes|vforks
 * Wants the thread's rseq area for itself, as tcmalloc and librseq do, and records 3000 events. */
#include <corering.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libproducer/rseq.h"

static __thread volatile struct {
    _Alignas(32) struct rseq_area start;
} area = {{.cpu_id = UINT32_MAX}};
static const char *way;

static void expect(bool holds)
{
    if (!holds)
        abort();
}

static bool is(const char *name)
{
    return strcmp(way, name) == 0;
}

static void record(long first)
{
    for (long i = first; i < first + 1000; i++)
        CR_COUNTER("n", i);
}

static void ask(int flags, uint32_t signature)
{
    expect(syscall(SYS_rseq, &area, sizeof area, flags, signature) == 0);
    expect((area.start.cpu_id == UINT32_MAX) == flags);
}

static void *work(void *unused)
{
    if (is("before"))
        ask(0, RSEQ_SIGNATURE);
    if (is("vforks")) {
        pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)

        if (child == 0) {
            cr_set_worker(1); // NOLINT(clang-analyzer-unix.Vfork)
            _exit(0);
        }
        waitpid(child, NULL, 0);
    }
    record(0);
    if (is("after") || is("leaves") || is("foreign"))
        ask(0, is("foreign") ? ~RSEQ_SIGNATURE : RSEQ_SIGNATURE);
    if (is("probes"))
        expect(syscall(SYS_rseq, NULL, 0, 0, 0) == -1 && errno == EINVAL);
    record(1000);
    if (is("leaves"))
        ask(1, RSEQ_SIGNATURE);
    area.start.descriptor = 0;
    record(2000);
    expect(!(is("leaves") || is("foreign")) || !area.start.descriptor);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    way = argv[argc - 1];
    cr_set_worker(0);
    expect(syscall(SYS_close, -1) == -1 && errno == EBADF && syscall(SYS_getpid) == getpid());
    return pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL);
}
