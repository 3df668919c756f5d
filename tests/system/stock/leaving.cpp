// Leaves wrapped calls without a return, in the way that its argument names. Then it writes 3
// bytes to descriptor 21, and allocates 777.
#include <cassert>
#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <string>
#include <sys/time.h>
#include <unistd.h>

static sigjmp_buf target;
static sem_t never;
static char byte;

static void go_on(void * = nullptr)
{
    assert(write(21, "abc", 3) == 3);

    void *volatile block = malloc(777);

    free(block);
}

// A jump that stays inside the handler leaves nothing. The write makes the read return.
static void jump_within(int)
{
    sigjmp_buf inner;

    if (!sigsetjmp(inner, 0))
        siglongjmp(inner, 1);
    assert(write(22, "x", 1) == 1);
}

static void jump_out(int)
{
    siglongjmp(target, 1);
}

static void throw_out(int)
{
    throw 1;
}

static void handle(void (*handler)(int))
{
    struct sigaction action = {};

    action.sa_handler = handler;
    action.sa_flags = SA_RESTART | SA_ONSTACK;
    sigaction(SIGALRM, &action, nullptr);
}

// Signals the main thread once the kernel says that it sleeps.
static void *interrupt(void *)
{
    std::string path = "/proc/self/task/" + std::to_string(getpid()) + "/stat";

    for (int asleep = 0; asleep < 3; usleep(2000)) {
        char text[512] = "";
        int fd = open(path.c_str(), O_RDONLY);

        assert(pread(fd, text, sizeof text - 1, 0) > 0 && close(fd) == 0);
        asleep = std::string(text).find(") S ") != std::string::npos ? asleep + 1 : 0;
    }
    tgkill(getpid(), getpid(), SIGALRM);
    return nullptr;
}

static void block_in_read()
{
    assert(read(20, &byte, 1) == 1);
}

static void block_in_wait()
{
    sem_wait(&never);
}

static void (*volatile block)();

static void interrupted(void (*handler)(int))
{
    pthread_t thread;

    handle(handler);
    pthread_create(&thread, nullptr, interrupt, nullptr);
    try {
        if (!sigsetjmp(target, 1))
            block();
    } catch (int) {
    }
    go_on();
    pthread_join(thread, nullptr);
}

static void *block_until_cancelled(void *)
{
    pthread_cleanup_push(go_on, nullptr);
    pthread_cancel(pthread_self());
    block();
    pthread_cleanup_pop(0);
    return nullptr;
}

// Most of these jumps start inside the adapter.
static void storm()
{
    static volatile int jumps;
    static const itimerval often = {{0, 0}, {0, 50}};

    handle(jump_out);
    sigsetjmp(target, 1);
    if ((jumps = jumps + 1) <= 300) {
        setitimer(ITIMER_REAL, &often, nullptr);
        while (fsync(-1) != 0)
            continue;
    }
    go_on();
}

int main(int, char **argv)
{
    char for_signals[1 << 16]; // Above the frames that it is entered from.
    std::string way = argv[1];
    int ends[2];
    pthread_t thread;

    assert(pipe(ends) == 0 && dup2(ends[0], 20) == 20 && dup2(ends[1], 22) == 22);
    assert(dup2(open("/dev/null", O_WRONLY), 21) == 21 && sem_init(&never, 0, 0) == 0);
    block = std::string(argv[2]) == "read" ? block_in_read : block_in_wait;
    if (way.find("other_stack") != std::string::npos) {
        stack_t stack = {for_signals, 0, sizeof for_signals};

        sigaltstack(&stack, nullptr);
    }
    if (way == "cancel") {
        pthread_create(&thread, nullptr, block_until_cancelled, nullptr);
        pthread_join(thread, nullptr);
    } else if (way == "storm") {
        storm();
    } else {
        interrupted(way == "throw" ? throw_out : way.find("within") == 0 ? jump_within : jump_out);
    }
}
