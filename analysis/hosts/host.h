/* One host's replay and what it tells others. Shared by the files of this folder. */
#ifndef ANALYSIS_HOSTS_HOST_H
#define ANALYSIS_HOSTS_HOST_H

#include "analysis/analysis.h"
#include "analysis/hosts/mail.h"
#include "libtrace/include/ahead.h"

/* How a thread is known to other hosts. */
struct card {
    uint32_t host, index; /* The thread's there. */
    uint32_t stream, job;
    int32_t rank, worker;
    uint64_t process_id, thread_id;
};

/* Something that a thread of another host did, to be replayed at its time. */
struct news {
    int64_t time_ns;
    uint32_t kind;  /* enum letter_kind */
    uint32_t place; /* Among those of its kind. */
};

/* What all the hosts of one worker share. */
struct post {
    struct mail mail;
    const struct trace_reader *whole;
    uint32_t host_count;
    struct records addresses; /* The host of each rank, by job and rank. */
    bool has_new_addresses;
    struct records claims; /* For collectives, on their way out or in. */
    GPtrArray *claim_order;
};

struct host {
    uint32_t index;
    struct post *post;
    struct report report;
    struct report_options options;
    GPtrArray *problems; /* Each is a letter for the enum trace_problem, and a message. */
    const struct replay_ahead *ahead;
    uint64_t window_end; /* The number of the first event after the present window. */
    bool has_told_loss;

    GArray *in_phase;        /* By process: 1 if its phase is selected, -1 if not, or 0 for none. */
    struct records visitors; /* Other hosts' threads, by host and index. */
    GArray *cards;           /* Theirs, by their index here. */
    GArray *news;
    GPtrArray *letters; /* Those that it has to answer. */

    struct ends *ends;
    struct arrivals *arrivals;
    GArray *claims;
};

static inline uint32_t home_of(const struct post *post, uint64_t first, uint64_t second)
{
    return ids_hash(first, second) % post->host_count;
}

static inline struct card host_card_of(const struct host *host, const struct trace_thread *own)
{
    const struct trace_process *process = own->process;

    return (struct card){host->index,  own->index,    process->stream->index,
                         process->job, process->rank, own->worker,
                         process->id,  own->id};
}

/* host.c */
void host_start(struct host *host);
/* Whether a thread is selected at the event that is being told of. */
bool host_selects(struct host *host, const struct trace_thread *own);
struct replay_thread *host_visitor(struct host *host, const struct card *card);
void host_add_news(struct host *host, int64_t time_ns, enum letter_kind kind, guint place);
/* The three steps of a window, with a delivery before each. */
void host_tell(struct host *host, int64_t until_ns);
void host_answer(struct host *host);
void host_replay(struct host *host, int64_t loss_ns);

/* ends.c: the ends of messages and flows, and the calls that wait for them. */
void ends_start(struct host *host);
void ends_init_addresses(struct post *post);
void ends_announce(struct host *host);
void ends_take_address(struct post *post, const void *body);
void ends_retry(struct host *host);
void ends_tell(struct host *host, const struct trace_event *event);
void ends_flush(struct host *host);
void ends_receive(struct host *host, const void *body);
void ends_pair(struct host *host, const void *body);
void ends_tell_wildcards(struct host *host);
void ends_replay(struct host *host, guint place);
void ends_forget(struct host *host); /* All that it has received. */

/* arrivals.c: the members of collectives. */
void arrivals_start(struct host *host);
void arrivals_tell(struct host *host, const struct trace_event *begin, bool is_finalize);
void arrivals_flush(struct host *host);
void arrivals_gather(struct host *host, const void *body);
void arrivals_answer(struct host *host);
void arrivals_receive(struct host *host, const void *body);
void arrivals_replay(struct host *host, guint place);
void arrivals_forget(struct host *host);

/* claims.c: waits that a thread of another host has ended. */
void claims_start(struct host *host);
void claims_init(struct post *post);
void claims_clear(struct post *post);
void claims_flush(struct post *post);
void claims_receive(struct host *host, const void *body);
void claims_hand_out(struct post *post, struct host *hosts); /* The worker's. */
void claims_settle(struct host *host);

#endif
