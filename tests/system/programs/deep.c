/*
 * deep THREADS DEPTH together|in-turn: each thread opens that many spans. Together, all stay open
 * until the input ends. In turn, a thread ends its spans before the next starts, but stays alive.
 */
#include <corering.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_THREADS = 256 };

static long depth;
static int together;
static sem_t has_dived, may_end;

static void repeat(void (*call)(cr_name), long count)
{
    while (count--)
        call(CR_NAME("deep"));
}

static void *dive(void *unused)
{
    repeat(cr_begin, depth);
    repeat(cr_end, together ? 0 : depth);
    sem_post(&has_dived);
    sem_wait(&may_end);
    repeat(cr_end, together ? depth : 0);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t threads[MAX_THREADS];
    long count = argc == 4 ? strtol(argv[1], NULL, 10) : 0;

    if (count < 1 || count > MAX_THREADS)
        return 2;
    depth = strtol(argv[2], NULL, 10);
    together = strcmp(argv[3], "together") == 0;
    sem_init(&has_dived, 0, 0);
    sem_init(&may_end, 0, 0);
    for (long i = 0; i < count; i++) {
        if (pthread_create(&threads[i], NULL, dive, NULL) != 0)
            return 1;
        sem_wait(&has_dived);
    }
    puts("deep");
    fflush(stdout);
    getchar();
    for (long i = 0; i < count; i++)
        sem_post(&may_end);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
