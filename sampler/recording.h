/* Writes what the sampler finds into a stream of the trace, beside the collector's. */
#ifndef SAMPLER_RECORDING_H
#define SAMPLER_RECORDING_H

#include "libtrace/write/writer.h"
#include "sampler/orders.h"
#include "sampler/sampler.h"

/* Takes over the orders' `place`, which place_make() gives, and continues the stream there if there
 * is one. `say` gets the messages for the user. For `find_place`, see struct writer_client. */
struct recording *recording_open(const struct sampler_orders *orders, void (*say)(const char *text),
                                 int (*find_place)(void *), char error[TRACE_ERROR_SIZE]);

/* For sampler_open(). */
const struct sink *recording_sink(struct recording *recording);

/* Call it after each sampler_step(). It writes when the flush interval has passed. */
void recording_tend(struct recording *recording);

/* Writes now, and may start a new file. Returns 0, or the `error` of struct stream_state. */
int recording_save(struct recording *recording, bool rotates);

uint64_t recording_share(struct recording *recording, uint64_t other_claim); /* writer_share() */

/* Call it before that process is added. Its descendants inherit the job. */
void recording_expect(struct recording *recording, int pid, uint32_t job);

/* The process has done nothing yet but take the name of its program, so its exec starts no other.
 */
void recording_await_exec(struct recording *recording, int pid);

void recording_notice(struct recording *recording, const char *text);

struct recording_totals {
    uint64_t samples, lost, bytes;
    const char *directory; /* Where the trace is now. */
};

struct recording_totals recording_totals(const struct recording *recording);

/* After sampler_stop(). Returns whether all is written. */
bool recording_finish(struct recording *recording);
void recording_free(struct recording *recording);

#endif
