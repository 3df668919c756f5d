/* What collectives.c must hear from other hosts. */
#ifndef ANALYSIS_COLLECTIVES_H
#define ANALYSIS_COLLECTIVES_H

#include "analysis/analysis.h"

/* It stands for MPI_Finalize, with the job as the channel. */
#define FINALIZE_SEQUENCE UINT64_MAX

struct foreign_arrival {
    uint64_t channel, sequence;
    int64_t time_ns;
    bool is_root;
    bool completes;   /* All members have arrived. */
    bool is_selected; /* Some member is. */
};

/* Each job has its own world, channel 0. */
static inline uint64_t channel_in_job(uint64_t channel, uint32_t job)
{
    return channel + job * 0x9e3779b97f4a7c15;
}

/* `thread` is NULL for one of this host, whose arrival is known already. */
void collectives_take_foreign(struct collectives *collectives, const struct replay_thread *thread,
                              const struct foreign_arrival *arrival);

#endif
