/*
 * departures processes COUNT shut-out|setuid|chroot: loses the means to open the segment, and then
 * has that many children, one at a time.
 * departures threads COUNT: has that many threads, none of which ends in the ordinary way.
 * departures destructors COUNT: has that many threads, which record in their last destructors.
 * Each records its own pid or tid. The program says "gone", and ends with its input.
 */
#include <corering.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOBODY = 65534, AT_ONCE = 8 };

static pthread_key_t key;

static void have_children(long count, const char *how)
{
    if (strcmp(how, "setuid") == 0   ? setuid(NOBODY)
        : strcmp(how, "chroot") == 0 ? chroot(".")
                                     : setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}))
        exit(1);
    while (count--) {
        if (fork() == 0) {
            CR_COUNTER("id", getpid());
            _exit(0);
        }
        wait(NULL);
    }
}

static void in_destructor(void *rounds_left)
{
    if ((intptr_t)rounds_left > 1)
        pthread_setspecific(key, (char *)rounds_left - 1);
    else
        CR_COUNTER("id", gettid());
}

static void *go_silently(void *number)
{
    if ((intptr_t)number % 2) {
        pthread_setspecific(key, (void *)PTHREAD_DESTRUCTOR_ITERATIONS);
        return NULL;
    }
    CR_COUNTER("id", gettid());
    return (void *)syscall(SYS_exit, 0);
}

static void *record_while_going(void *number)
{
    cr_set_worker(0);
    pthread_setspecific(key, (void *)2);
    return number;
}

static void have_threads(long count, void *(*body)(void *))
{
    pthread_t threads[AT_ONCE];

    pthread_key_create(&key, in_destructor);
    for (long done = 0; done < count; done += AT_ONCE) {
        for (intptr_t i = 0; i < AT_ONCE; i++)
            if (pthread_create(&threads[i], NULL, body, (void *)i) != 0)
                exit(1);
        for (int i = 0; i < AT_ONCE; i++)
            pthread_join(threads[i], NULL);
    }
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    long count = strtol(argv[2], NULL, 10);
    if (argc == 4)
        have_children(count, argv[3]);
    else
        have_threads(count, strcmp(argv[1], "threads") == 0 ? go_silently : record_while_going);
    puts("gone");
    fflush(stdout);
    getchar();
    return 0;
}
