/* Takes turns between two phases. A team and a thread that records nothing work in both. */
#include <corering.h>
#include <omp.h>
#include <pthread.h>
#include <time.h>

static long used_us(void)
{
    struct timespec used;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000000 + used.tv_nsec / 1000;
}

static void spin(long us)
{
    for (const long end = used_us() + us; used_us() < end;)
        for (volatile int i = 0; i < 10000; i++)
            continue;
}

static void *helper(void *unused)
{
    spin(5000);
    return unused;
}

int main(void)
{
    for (int step = 0; step < 8; step++) {
        pthread_t thread;

        pthread_create(&thread, NULL, helper, NULL);
        cr_phase(cr_intern(step % 2 ? "solve" : "secret"));
        if (step % 4 == 1)
            cr_measure_start();
        spin(3000);
#pragma omp parallel num_threads(3)
        {
            /* So the others are in the closing barrier when the phase changes. */
            if (omp_get_thread_num() == 0) {
                spin(6000);
                if (step == 4)
                    cr_phase(cr_intern("solve"));
            }
            spin(2000);
        }
        spin(3000);
        if (step % 4 == 2)
            cr_measure_stop();
        pthread_join(thread, NULL);
    }
    return 0;
}
