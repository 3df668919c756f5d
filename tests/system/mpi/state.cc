// What two ranks find after their MPI calls. Rank 0 prints it, and it must not depend on tracing.
#include <cerrno>
#include <cfenv>
#include <climits>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
#include <sys/mman.h>

#define WORLD MPI_COMM_WORLD

static enum { THROW, JUMP, CANCEL } way;
static jmp_buf back;
static int rank;
static MPI_Comm duplicate;

static void leave(MPI_Comm *, int *, ...)
{
    if (way == THROW)
        throw 0;
    if (way == JUMP)
        longjmp(back, 1);
    pthread_cancel(pthread_self());
    pthread_testcancel();
}

static void *fail(void *)
{
    MPI_Bcast(&rank, 1, MPI_INT, 99, WORLD);
    return nullptr;
}

// From deeper in the stack than the failure, and under the name that Fortran uses.
__attribute__((noinline)) static void go_on()
{
    char out[2000] = "", in[sizeof out];

    PMPI_Sendrecv(out, 4, MPI_CHAR, 1 - rank, 0, in, 4, MPI_CHAR, 1 - rank, 0, WORLD,
                  MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
}

static void leave_calls_in_every_way()
{
    MPI_Errhandler handler;
    pthread_t thread;
    char text[9] = "";

    MPI_Comm_create_errhandler(leave, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    try {
        rank == 0 ? fail(nullptr) : nullptr;
    } catch (int) {
    }
    go_on();
    way = JUMP;
    if (rank == 0 && !setjmp(back))
        fail(nullptr);
    go_on();
    if (rank == 1)
        MPI_Send(text, 9, MPI_CHAR, 0, 0, WORLD);
    else if (!setjmp(back))
        MPI_Recv(text, 5, MPI_CHAR, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
    go_on();
    way = CANCEL;
    if (rank == 0 && pthread_create(&thread, nullptr, fail, nullptr) == 0)
        pthread_join(thread, nullptr);
    go_on();
}

static void *exchange(void *)
{
    MPI_Request requests[2];
    int in, sum;

    MPI_Irecv(&in, 1, MPI_INT, MPI_ANY_SOURCE, 1, duplicate, &requests[0]);
    MPI_Isend(&rank, 1, MPI_INT, 1 - rank, 1, duplicate, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Allreduce(&in, &sum, 1, MPI_INT, MPI_SUM, duplicate);
    return nullptr;
}

// Returns the bytes used of a stack of this size. Beyond it lies a guard.
static size_t stack_for_exchange(size_t size)
{
    const size_t guard = 1 << 16;
    char *stack = guard + (char *)mmap(nullptr, guard + size, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_attr_t attributes;
    pthread_t thread;
    size_t unused = 0;

    mprotect(stack - guard, guard, PROT_NONE);
    memset(stack, 0x5a, size);
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, size);
    if (pthread_create(&thread, &attributes, exchange, nullptr) != 0)
        MPI_Abort(WORLD, 1);
    pthread_join(thread, nullptr);
    while (stack[unused] == 0x5a)
        unused++;
    return size - unused;
}

static unsigned long blocked_signals()
{
    unsigned long bits = 0;
    sigset_t mask;

    pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    for (int signal = 1; signal <= 64; signal++)
        bits |= (unsigned long)sigismember(&mask, signal) << (signal - 1);
    return bits;
}

int main()
{
    sigset_t some;
    int level;

    sigemptyset(&some);
    sigaddset(&some, SIGUSR2);
    sigaddset(&some, SIGRTMAX);
    pthread_sigmask(SIG_SETMASK, &some, nullptr);
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level);
    unsigned long after_first_call = blocked_signals();
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_dup(WORLD, &duplicate);
    stack_for_exchange(1 << 20); // MPI sets itself up.

#ifdef OPEN_MPI
    size_t used = stack_for_exchange(PTHREAD_STACK_MIN);
#else
    size_t used = stack_for_exchange(256 << 10); // MPICH over UCX takes half of this itself.
#endif
    MPI_Request request;

    dlopen("./no-such-library.so", RTLD_NOW);
    feclearexcept(FE_ALL_EXCEPT);
    errno = EDOM;
    MPI_Ssend_init(&rank, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
    MPI_Request_free(&request);

    int error = errno, flags = fetestexcept(FE_ALL_EXCEPT);
    const char *pending = dlerror();
    if (rank == 0)
        printf("%zu\n%lx %lx %d %d %s\n", used, after_first_call, blocked_signals(), error, flags,
               pending ? pending : "nothing");
    leave_calls_in_every_way();
    return MPI_Finalize();
}
