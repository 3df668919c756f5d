/*
 * Watches processes from outside, and tells a sink what they do. One thread makes all these calls.
 * Those that can fail return 0 or a negative errno, and write a sentence for the user to `error`.
 */
#ifndef SAMPLER_SAMPLER_H
#define SAMPLER_SAMPLER_H

#include "sampler/sink.h"

enum { SAMPLER_ERROR_SIZE = 400 };

struct sampler_settings {
    unsigned hertz;      /* 1 to 10,000. */
    unsigned stack_size; /* The bytes of stack that a sample copies: 512 to 64,512. */
    bool deepens;        /* A thread whose stack does not fit gets the largest copy instead. */
    bool switches;
    bool polls; /* Uses /proc instead of perf events, and so has no samples or states. */
};

#define SAMPLER_DEFAULTS                                                                           \
    ((struct sampler_settings){                                                                    \
        .hertz = 199, .stack_size = 16384, .deepens = true, .switches = true})

enum sampler_target {
    SAMPLER_AT_EXEC, /* Has one thread, and waits to call exec until it has been added. */
    SAMPLER_RUNNING, /* With all its threads. */
    SAMPLER_TREE,    /* The same, and the descendants that it has already. */
};

struct sampler;

/*
 * -EACCES means that perf events are forbidden here, and that `polls` would work. The process gets
 * a higher limit on descriptors, handlers for crashes, and no core dumps. Its later children cannot
 * be added before they call exec.
 */
int sampler_open(struct sampler **sampler, const struct sampler_settings *settings,
                 const struct sink *sink, char error[SAMPLER_ERROR_SIZE]);

/* Delivers what remains. The programs go on as they were. Only sampler_free() may follow. */
void sampler_stop(struct sampler *sampler);
void sampler_free(struct sampler *sampler);

/* Its later threads and children are followed too. Adding a process twice does no harm. */
int sampler_add(struct sampler *sampler, int pid, enum sampler_target target,
                char error[SAMPLER_ERROR_SIZE]);

/* Delivers all facts up to now. Returns the milliseconds after which it should be called again. */
int sampler_step(struct sampler *sampler);

/* A step that leaves nothing for later, for when somebody waits for the result. */
void sampler_catch_up(struct sampler *sampler);

/* About the processes that were alive at the last step. */
bool sampler_has(const struct sampler *sampler, int pid);
void sampler_list(const struct sampler *sampler,
                  void (*visit)(void *context, const struct sink_process *), void *context);

/* Whether, at the last step, every target and all its descendants had ended. */
bool sampler_is_idle(const struct sampler *sampler);

void sampler_pause(struct sampler *sampler, bool is_paused);

/* Calls the sink's `forget`, as it does when its tables are full. Not from inside a callback. */
void sampler_forget(struct sampler *sampler);

#endif
