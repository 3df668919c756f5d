/* OpenMP, with a region or a loop for each step, or with barriers inside one region. */
#include <omp.h>

#include "plan.h"

static void one_region(void)
{
#pragma omp parallel num_threads(plan.workers)
    for (int step = 0; step < plan.steps; step++) {
        worker_step(omp_get_thread_num(), step);
#pragma omp barrier
        if (plan.is_serial) {
#pragma omp master
            worker_serial_part(0, step);
#pragma omp barrier
        }
    }
}

static void region_for(int step)
{
#pragma omp parallel num_threads(plan.workers)
    worker_step(omp_get_thread_num(), step);
}

static void loop_for(int step)
{
#pragma omp parallel for schedule(static) num_threads(plan.workers)
    for (int worker = 0; worker < plan.workers; worker++)
        worker_step(worker, step);
}

int main(void)
{
    plan_read();
#pragma omp parallel num_threads(plan.workers)
    worker_begin(omp_get_thread_num());
    if (style_is("barrier"))
        one_region();
    for (int step = 0; !style_is("barrier") && step < plan.steps; step++) {
        if (style_is("loop"))
            loop_for(step);
        else
            region_for(step);
        worker_serial_part(0, step);
    }
#pragma omp parallel num_threads(plan.workers)
    worker_end(omp_get_thread_num());
    return 0;
}
