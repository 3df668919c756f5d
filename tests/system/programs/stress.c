/*
 * stress THREADS EVENTS [NAP_EVERY [PROGRESS_FILE]]
 * Each thread records numbered events of varying size. With 0 events it runs until its input ends.
 * The progress file gets each thread's tid and the number of its calls that have returned.
 * Prints the total.
 */
#include <corering.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/system/programs/payload.h"

enum { MAX_THREADS = 1024, CYCLE = 8 };

static struct progress {
    int64_t tid;
    _Atomic int64_t returned;
} * progress;
static int64_t events, nap_every;
static _Atomic int stop;

static void emit(int64_t i, int tid)
{
    uint64_t hash = payload_hash(i, tid);
    char text[PAYLOAD_TEXT_SIZE];

    if (i % CYCLE == 0)
        CR_BEGIN_WITH("step", "i:int", i);
    else if (i % CYCLE == 2)
        CR_MARK_WITH("words", "i:int hash:uint", i, hash);
    else if (i % CYCLE == 5)
        CR_MARK_WITH("text", "i:int hash:uint text:text", i, hash, payload_text(hash, text));
    else if (i % CYCLE == CYCLE - 1)
        CR_END_WITH("step", "i:int", i);
    else
        CR_COUNTER("i", i);
}

static void *run(void *argument)
{
    struct progress *own = argument;
    int tid = gettid();

    own->tid = tid;
    for (int64_t i = 0; events ? i < events : i % CYCLE || !stop; i++) {
        emit(i, tid);
        atomic_store_explicit(&own->returned, i + 1, memory_order_release);
        if (nap_every && i % nap_every == 0)
            usleep(100);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    static pthread_t threads[MAX_THREADS];
    long count = argc > 2 ? strtol(argv[1], NULL, 10) : 0;
    int fd = argc > 4 ? open(argv[4], O_RDWR | O_CREAT, 0600) : -1;
    int64_t total = 0;

    if (count < 1 || count > MAX_THREADS || (fd >= 0 && ftruncate(fd, count * sizeof *progress)))
        return 2;
    events = strtol(argv[2], NULL, 10);
    nap_every = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
    progress = mmap(NULL, count * sizeof *progress, PROT_READ | PROT_WRITE,
                    MAP_SHARED | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
    for (long i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, run, &progress[i]) != 0)
            return 1;
    while (!events && getchar() != EOF)
        continue;
    stop = 1;
    for (long i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
        total += progress[i].returned;
    }
    printf("%ld\n", (long)total);
    return 0;
}
