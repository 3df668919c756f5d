/* What plans.py has planned for one run, and the parts of the program that carry it out. */
#ifndef TRUTH_PLAN_H
#define TRUTH_PLAN_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

enum { MAX_WORKERS = 64, EVERYONE = -1 };

enum action { COMPUTE, COMPUTE_MORE, MUTEX, RWLOCK, CRITICAL, SYNC_FILE, SLEEP, DEADLOCK };

struct plan {
    const char *style; /* How the workers wait for each other. */
    enum action action;
    int workers, team, steps, seed;
    int culprit;       /* A worker, or EVERYONE. */
    int onset, period; /* The planted work is done in every period-th step from the onset. */
    bool drifts;       /* It grows from nothing to planted_ns. */
    bool is_serial;    /* It is done while the others are between two steps. */
    int hang_s;        /* It never ends, and the process is killed after this time. */
    int noise_percent;
    int64_t common_ns, planted_ns;
};

extern struct plan plan;

/* worker.c. A worker's calls come from one thread. */
void plan_read(void);
bool style_is(const char *style);
int64_t clock_ns(clockid_t clock);
void require(bool succeeded, const char *what);
void worker_begin(int worker);
void worker_step(int worker, int step);
void worker_serial_part(int worker, int step);
void worker_end(int worker);

/* named.c, whose functions have other names in each program. */
extern void (*const common_work[2])(int64_t ns);
extern void (*const planted_work)(int worker, int64_t ns);

#endif
