/* What `corering doctor` looks at. */
#ifndef CLI_DOCTOR_CHECKS_H
#define CLI_DOCTOR_CHECKS_H

#include <glib.h>
#include <stdbool.h>

/* A warning costs speed or a feature. After a failure nothing can be traced. */
enum health { HEALTH_OK, HEALTH_WARNING, HEALTH_FAILED };

struct diagnosis {
    enum health health;
    char *finding;      /* To g_free(). */
    const char *advice; /* NULL if there is nothing to change. */
};

#define DIAGNOSIS(health, advice, ...)                                                             \
    ((struct diagnosis){health, g_strdup_printf(__VA_ARGS__), advice})

/* host.c: the kernel, and the sandbox that we are in. */
struct diagnosis check_clock(void);
struct diagnosis check_rseq(void);
struct diagnosis check_io_uring(void);
struct diagnosis check_counters(void);

/* trial.c: what becomes of a real, small job. It is run once for both. */
struct diagnosis check_shm(void);
struct diagnosis check_tracing(void);

/* Runs a program that is installed with us, and returns whether its status was 0. `errors` gets
 * what it said on stderr, or why it did not start, to g_free(). */
bool run_installed(const char *relative, const char *const *arguments, char **errors);

#endif
