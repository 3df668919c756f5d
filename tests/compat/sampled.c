/* The program of the stored trace with samples. For each byte that it reads, two threads take a
 * step, and it answers with that byte. */
#include <corering.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

static volatile long counter;

static double cpu_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

__attribute__((always_inline)) static inline void spin(double seconds)
{
    for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
        for (int i = 0; i < 99999; i++)
            counter++;
}

__attribute__((noinline)) static void multiply(void)
{
    spin(0.06);
}

__attribute__((noinline)) static void tidy(void)
{
    spin(0.02);
}

/* It records nothing, so only the sampler knows it. */
static void *helper(void *unused)
{
    tidy();
    return unused;
}

int main(void)
{
    pthread_t thread;

    for (char byte; read(0, &byte, 1) == 1; counter += write(1, &byte, 1)) {
        cr_phase(cr_intern((char[]){byte, 0}));
        pthread_create(&thread, NULL, helper, NULL);
        cr_begin(cr_intern("solve"));
        multiply();
        cr_end(cr_intern("solve"));
        pthread_join(thread, NULL);
        usleep(20000);
    }
    return 0;
}
