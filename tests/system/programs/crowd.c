/*
 * crowd threads|processes|tracks COUNT: has that many alive at once, each with a mark "alive" or a
 * suspended span. When they are gone, and its input has ended, one more records "afterwards".
 */
#include <corering.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NO_ROOM = 77, STACK_SIZE = 128 << 10 };

static pthread_barrier_t *everyone;

static void *member(void *name)
{
    cr_mark(name);
    pthread_barrier_wait(everyone);
    return NULL;
}

static void gather(long count, int as_processes, cr_name name)
{
    pthread_t *threads = calloc(count, sizeof *threads);
    pthread_barrierattr_t shared;
    pthread_attr_t small;

    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(everyone, &shared, count);
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, STACK_SIZE);
    for (long i = 0; i < count; i++) {
        pid_t child = as_processes ? fork() : 1;

        if (child == 0) {
            member((void *)name);
            _exit(0);
        }
        if (child < 0 ||
            (!as_processes && pthread_create(&threads[i], &small, member, (void *)name)))
            _exit(NO_ROOM);
    }
    for (long i = 0; i < count; i++)
        if (as_processes)
            wait(NULL);
        else
            pthread_join(threads[i], NULL);
    free(threads);
}

static void park(long count, cr_name name)
{
    for (long track = 1; track <= count; track++) {
        cr_track_step(CR_NAME("task"), track, CR_RUN);
        cr_begin(name);
        cr_track_step(CR_NAME("task"), track, CR_SUSPEND);
    }
    for (long track = 1; track <= count; track++) {
        cr_track_step(CR_NAME("task"), track, CR_RESUME);
        cr_end(name);
        cr_track_step(CR_NAME("task"), track, CR_FINISH);
    }
}

static void crowd(const char *of, long count, cr_name name)
{
    if (strcmp(of, "tracks") == 0)
        park(count, name);
    else
        gather(count, strcmp(of, "processes") == 0, name);
}

int main(int argc, char **argv)
{
    everyone =
        mmap(NULL, sizeof *everyone, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (argc != 3 || everyone == MAP_FAILED)
        return 2;
    crowd(argv[1], strtol(argv[2], NULL, 10), CR_NAME("alive"));
    puts("gone");
    fflush(stdout);
    getchar();
    crowd(argv[1], 1, CR_NAME("afterwards"));
    return 0;
}
