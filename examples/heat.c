/*
 * Steady heat flow on a square plate with one hot edge, by red-black over-relaxation on several
 * threads. The strips are uneven on purpose: in the trace, the others wait for the last thread.
 *
 *     corering run -o trace -- heat [THREADS [SIZE]]
 */
#include <corering.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_THREADS = 64, MAX_SIZE = 4096, HOT = 100 };

static int thread_count = 4, size = 257, sweeps;
static double *plate, changes[MAX_THREADS];
static pthread_barrier_t barrier;

static void wait_for_others(void)
{
    CR_SCOPE("barrier");
    pthread_barrier_wait(&barrier);
}

static int first_row_of(int thread)
{
    return 1 + (size - 2) * thread * (thread + 3) / (thread_count * (thread_count + 3));
}

static double relax(int thread, int colour)
{
    const double factor = 2 / (1 + sin(M_PI / (size - 1)));
    double largest = 0;

    CR_SCOPE_WITH("relax", "colour:int{0=red,1=black} rows:int", colour,
                  first_row_of(thread + 1) - first_row_of(thread));
    for (int row = first_row_of(thread); row < first_row_of(thread + 1); row++)
        for (int column = 1 + (row + colour) % 2; column < size - 1; column += 2) {
            double *cell = &plate[row * size + column];
            double change = factor * ((cell[-1] + cell[1] + cell[-size] + cell[size]) / 4 - *cell);

            *cell += change;
            largest = fmax(largest, fabs(change));
        }
    return largest;
}

static void *solve(void *argument)
{
    int thread = (int)(intptr_t)argument;
    double residual = HOT;
    char name[32];

    snprintf(name, sizeof name, "strip %d", thread);
    cr_set_thread_name(name);
    CR_SCOPE("solve");
    for (int sweep = 1; residual > 1e-7; sweep++) {
        double red = relax(thread, 0);

        wait_for_others();
        changes[thread] = fmax(red, relax(thread, 1));
        wait_for_others();
        residual = 0;
        for (int i = 0; i < thread_count; i++)
            residual = fmax(residual, changes[i]);
        if (thread == 0) {
            CR_COUNTER("sweep", sweep);
            CR_GAUGE("residual", residual);
            sweeps = sweep;
        }
    }
    return NULL;
}

int main(int argc, char **argv)
{
    static pthread_t threads[MAX_THREADS];

    thread_count = argc > 1 ? (int)strtol(argv[1], NULL, 10) : thread_count;
    size = argc > 2 ? (int)strtol(argv[2], NULL, 10) | 1 : size;
    if (thread_count < 1 || thread_count > MAX_THREADS || size < 3 || size > MAX_SIZE) {
        fprintf(stderr, "usage: heat [THREADS (1-%d) [SIZE (3-%d)]]\n", MAX_THREADS, MAX_SIZE);
        return 2;
    }
    cr_classify(CR_NAME("barrier"), CR_WAITING);

    CR_BEGIN("assemble");
    plate = calloc((size_t)size * size, sizeof *plate);
    for (int column = 0; plate && column < size; column++)
        plate[column] = HOT;
    CR_END("assemble");
    if (!plate)
        return 1;

    pthread_barrier_init(&barrier, NULL, thread_count);
    for (intptr_t i = 1; i < thread_count; i++)
        if (pthread_create(&threads[i], NULL, solve, (void *)i) != 0)
            return 1;
    solve(0);
    for (int i = 1; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    CR_MARK("converged");

    /* By symmetry, the centre is a quarter as hot as the edge. */
    printf("centre %.4f after %d sweeps\n", plate[size / 2 * size + size / 2], sweeps);
    free(plate);
    return 0;
}
