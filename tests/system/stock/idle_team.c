/* An OpenMP team whose second thread has nothing to do, while the first computes. */
#include <time.h>

int main(void)
{
    struct timespec used;
    volatile int members = 0;

#pragma omp parallel num_threads(2)
    members = 2;
    do {
        for (volatile int i = 0; i < 100000; i++)
            continue;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    } while (used.tv_sec == 0 && used.tv_nsec < 150000000);
    return members != 2;
}
