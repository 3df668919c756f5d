/*
 * Simulates an MPI job and writes its trace, for as many hosts as wanted. The job is the same
 * however its ranks are spread. It prints what the simulation knows to be true, as JSON.
 *
 *     cluster DIR PATTERN HOSTS RANKS STEPS SPANS [SLOW_RANK]
 *
 * In each step, each rank computes in SPANS spans, and then by PATTERN:
 *   halo    sends to both neighbours in a ring, receives from both, and joins an MPI_Allreduce
 *   ids     the same with ids in the messages, and a flow to the next rank
 *   chain   receives from the rank before it, and sends to the next, as a wavefront does
 *   master  sends to rank 0, which takes the messages from any rank and then broadcasts
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "libtrace/format/kinds.h"
#include "libtrace/write/writer.h"

enum pattern { HALO, IDS, CHAIN, MASTER, PATTERNS };
enum { NO_NAME, STEP, COMPUTE, EXTRA, SEND, RECV, ALLREDUCE, BCAST, HANDOVER, ENERGY, KERNEL };
enum { PEER_BEGIN = TRACE_TYPE_COUNT, COLLECTIVE_BEGIN }; /* Other kinds' ids are their types. */
enum { KERNELS = 8, JOB = 42, WORK_NS = 1000000, CALL_NS = 1000, BYTES = 64 };
#define START_NS 1000000000

struct step {
    int64_t start_ns, computed_ns; /* Its first message is sent a call later. */
};

struct event {
    int64_t ns;
    size_t order;
    uint16_t thread, kind, name;
    int32_t args[6];
};

static enum pattern pattern;
static long hosts, ranks, steps, spans, slow = -1, host;
static struct step *all_steps;
static struct event *events;
static size_t event_count, event_capacity, added;
static struct {
    long events, messages, flows, late_sender_ns, collective_ns;
} truth;
static bool is_writing; /* Otherwise it only works out the times. */

void __wrap_folder_host_name(char *name);
uint64_t __wrap_timebase_now_ns(clockid_t clock);
int __wrap_fsync(int fd);
int __wrap_fdatasync(int fd);

void __wrap_folder_host_name(char *name)
{
    sprintf(name, "node%ld", host);
}

uint64_t __wrap_timebase_now_ns(clockid_t clock)
{
    return START_NS + (clock == CLOCK_REALTIME ? 1700000000000000000 : 0);
}

int __wrap_fsync(int fd)
{
    return fd < 0;
}

int __wrap_fdatasync(int fd)
{
    return fd < 0;
}

static long first_rank_of(long number)
{
    return number * ranks / hosts;
}

static struct step *step_of(long step, long rank)
{
    return &all_steps[step * ranks + (rank + ranks) % ranks];
}

static void add(long rank, int64_t ns, int kind, int name, const int32_t args[6])
{
    if (!is_writing)
        return;
    ARRAY_REACH(events, event_capacity, event_count);

    struct event *event = &events[event_count++];
    *event = (struct event){ns, added++, rank - first_rank_of(host), kind, name, {0}};
    if (args)
        memcpy(event->args, args, sizeof(event->args));
    truth.events++;
}

#define ARGS(...) ((const int32_t[6]){__VA_ARGS__})

static int64_t compute(long step, long rank, int64_t ns)
{
    const uint64_t noise = ((uint64_t)(step * ranks + rank + 1) * 0x9e3779b97f4a7c15) >> 32;
    const int64_t work_ns = WORK_NS + (int64_t)(noise * noise % 1000003 % (WORK_NS / 50));

    add(rank, ns, TRACE_BEGIN, COMPUTE, NULL);
    for (long i = 0; is_writing && i < spans; i++) {
        add(rank, ns + work_ns * i / spans + 1, TRACE_BEGIN, KERNEL + (int)(i % KERNELS), NULL);
        add(rank, ns + work_ns * (i + 1) / spans, TRACE_END, KERNEL + (int)(i % KERNELS), NULL);
    }
    add(rank, ns += work_ns, TRACE_END, COMPUTE, NULL);
    add(rank, ns, TRACE_COUNTER, ENERGY, ARGS(step * rank % 1000));
    if (rank == slow) {
        add(rank, ns, TRACE_BEGIN, EXTRA, NULL);
        add(rank, ns += WORK_NS, TRACE_END, EXTRA, NULL);
    }
    return ns;
}

static int32_t id_of(long step, long sender, int tag)
{
    return pattern == IDS ? (int32_t)(2 * (step * ranks + sender) + tag + 1) : 0;
}

static int64_t send_to(long step, long rank, int64_t ns, long peer, int tag)
{
    add(rank, ns, PEER_BEGIN, SEND, ARGS(peer, tag));
    add(rank, ns + 1, TRACE_SEND, SEND, ARGS(peer, BYTES, tag, 0, id_of(step, rank, tag)));
    add(rank, ns + 2, TRACE_END, SEND, NULL);
    truth.messages += is_writing;
    return ns + CALL_NS;
}

static int64_t receive(long step, long rank, int64_t ns, long peer, int tag, int64_t sent_ns)
{
    add(rank, ns, PEER_BEGIN, RECV, ARGS(pattern == MASTER ? -1 : peer, tag));
    truth.late_sender_ns += is_writing ? MAX(sent_ns + 1 - ns, 0) : 0;
    ns = MAX(ns, sent_ns) + CALL_NS;
    add(rank, ns - 2, TRACE_RECEIVE, RECV, ARGS(peer, BYTES, tag, 0, id_of(step, peer, tag)));
    add(rank, ns - 1, TRACE_END, RECV, NULL);
    return ns;
}

static int64_t take_part(long step, long rank, int64_t ns, int64_t last_ns)
{
    const int name = pattern == MASTER ? BCAST : ALLREDUCE;

    add(rank, ns, COLLECTIVE_BEGIN, name,
        ARGS(0, step, ranks, name == BCAST ? 0 : -1, name == BCAST && rank ? 0 : 8, 8));
    truth.collective_ns += is_writing ? MAX(last_ns - ns, 0) : 0;
    add(rank, MAX(ns, last_ns) + CALL_NS - 1, TRACE_END, name, NULL);
    return MAX(ns, last_ns) + CALL_NS;
}

/* Returns when it is done with its messages. A chain's rank sends only then. */
static int64_t exchange(long step, long rank)
{
    const long next = (rank + 1) % ranks, before = (rank + ranks - 1) % ranks;
    int64_t ns = step_of(step, rank)->computed_ns;

    if (pattern == CHAIN) {
        if (rank > 0)
            ns = receive(step, rank, ns, before, 0, step_of(step + 1, before)->start_ns - CALL_NS);
        return next ? send_to(step, rank, ns, next, 0) : ns;
    }
    if (pattern == MASTER) {
        for (long peer = 1; rank == 0 && peer < ranks; peer++)
            ns = receive(step, rank, ns, peer, 0, step_of(step, peer)->computed_ns);
        return rank ? send_to(step, rank, ns, 0, 0) : ns;
    }
    if (pattern == IDS)
        add(rank, ns, TRACE_FLOW_OUT, HANDOVER, ARGS(id_of(step, rank, 0)));
    ns = send_to(step, rank, send_to(step, rank, ns, next, 0), before, 1);
    ns = receive(step, rank, ns, before, 0, step_of(step, before)->computed_ns);
    ns = receive(step, rank, ns, next, 1, step_of(step, next)->computed_ns + CALL_NS);
    if (pattern == IDS)
        add(rank, ns, TRACE_FLOW_IN, HANDOVER, ARGS(id_of(step, before, 0)));
    truth.flows += is_writing && pattern == IDS;
    return ns;
}

/* Fills in all_steps, and returns when the collective of each step was complete. */
static int64_t *simulate(void)
{
    int64_t *last_ns = must_allocate(steps * sizeof(*last_ns));

    all_steps = must_allocate((steps + 1) * ranks * sizeof(*all_steps));
    for (long step = 0; step < steps; step++) {
        for (long rank = 0; rank < ranks; rank++)
            step_of(step, rank)->computed_ns = compute(step, rank, step_of(step, rank)->start_ns);
        for (long rank = 0; rank < ranks; rank++) {
            step_of(step + 1, rank)->start_ns = exchange(step, rank);
            if (pattern != MASTER || rank == 0)
                last_ns[step] = MAX(last_ns[step], step_of(step + 1, rank)->start_ns);
        }
        for (long rank = 0; pattern != CHAIN && rank < ranks; rank++)
            step_of(step + 1, rank)->start_ns =
                take_part(step, rank, step_of(step + 1, rank)->start_ns, last_ns[step]);
    }
    return last_ns;
}

static void describe_kind(struct bytes *kind, uint32_t id)
{
    static const char *const peer[] = {"ipeer", "itag", "uchannel", NULL};
    static const char *const collective[] = {"uchannel", "usequence", "umembers", "iroot",
                                             "usent",    "ureceived", NULL};

    kind->size = 0;
    kind_put_plain(kind, id < PEER_BEGIN ? id : TRACE_BEGIN);
    for (const char *const *field = id == PEER_BEGIN ? peer : collective;
         id >= PEER_BEGIN && *field; field++)
        kind_put_field(kind, *field + 1, strlen(*field + 1), **field);
}

static void describe(void *kind, struct description *description)
{
    static const char *const names[KERNEL + KERNELS] = {
        "",          "step",     "compute", "rebalance", "MPI_Send", "MPI_Recv", "MPI_Allreduce",
        "MPI_Bcast", "handover", "energy",  "forces",    "bonds",    "angles",   "charges",
        "walls",     "heat",     "bins",    "moves"};
    struct definition *it = &description->definition;
    const int32_t number = (int32_t)it->id, pid = 100 + number;

    if (it->type == DEFINES_NAME) {
        it->text = names[number];
        it->activity = number >= SEND && number <= BCAST ? TRACE_COMMUNICATING : 0;
    } else if (it->type == DEFINES_KIND) {
        describe_kind(kind, it->id);
        it->kind = cursor_over(kind);
    } else if (it->type == DEFINES_PROCESS) {
        *it = (struct definition){it->type, it->id, "solver",
                                  .process = {pid, pid, 1, (int32_t)first_rank_of(host) + number}};
        description->job = JOB;
    } else {
        *it = (struct definition){it->type, it->id, "solver", .thread = {pid, it->id, pid, -1}};
    }
}

static void on_news(void *context, enum writer_news news, const char *text)
{
    (void)context;
    if (news != WRITER_REMARK)
        fprintf(stderr, "%s\n", text);
}

static int compare_events(const void *left, const void *right)
{
    const struct event *a = left, *b = right;

    return a->ns != b->ns ? (a->ns > b->ns) - (a->ns < b->ns) : a->order > b->order ? 1 : -1;
}

/* Writes those before `until_ns`, and keeps the rest. */
static bool write_events(struct writer *writer, int64_t until_ns)
{
    size_t done = 0;

    qsort(events, event_count, sizeof(*events), compare_events);
    for (; done < event_count && events[done].ns < until_ns; done++) {
        const struct event *event = &events[done];
        union trace_arg args[6];

        for (int i = 0; i < 6; i++)
            args[i].i = event->args[i];
        if (!writer_add(writer, &(struct writer_event){START_NS + event->ns, event->thread,
                                                       event->kind, event->name, 0, args}))
            return false;
    }
    memmove(events, events + done, (event_count -= done) * sizeof(*events));
    return true;
}

static bool write_host(const struct stream_settings *settings, const int64_t *last_ns,
                       char error[TRACE_ERROR_SIZE])
{
    struct stream_state state = {.facts.session = "cluster"};
    struct bytes kind = {0};
    const struct writer_client client = {"cluster", "", &kind, describe, .on_news = on_news};
    const int place = place_make(settings->directory, "", error);
    struct writer *writer =
        place < 0 ? NULL : writer_open(place, &state, settings, &client, NULL, error);
    bool is_fine = writer && writer_start(writer, START_NS);
    int64_t end_ns = 0;

    for (long step = 0; is_fine && step < steps; step++) {
        int64_t next_ns = INT64_MAX;

        for (long rank = first_rank_of(host); rank < first_rank_of(host + 1); rank++) {
            add(rank, step_of(step, rank)->start_ns, TRACE_BEGIN, STEP, NULL);
            compute(step, rank, step_of(step, rank)->start_ns);

            int64_t ns = exchange(step, rank);
            ns = pattern == CHAIN ? ns : take_part(step, rank, ns, last_ns[step]);
            add(rank, ns, TRACE_END, STEP, NULL);
            if (step + 1 == steps) {
                add(rank, ns, TRACE_THREAD_EXIT, NO_NAME, ARGS(1));
                truth.events--;
            }
            next_ns = MIN(next_ns, ns);
            end_ns = MAX(end_ns, ns);
        }
        is_fine = write_events(writer, step + 1 < steps ? next_ns : INT64_MAX);
    }
    is_fine = is_fine && writer_finish(writer, START_NS + end_ns);
    if (writer)
        writer_free(writer);
    bytes_free(&kind);
    return is_fine;
}

int main(int argc, char **argv)
{
    static const char *const patterns[PATTERNS] = {"halo", "ids", "chain", "master"};
    static struct stream_settings settings = {.rotate_size = 64 << 20, .force_pwrite = true};
    long *const numbers[] = {&hosts, &ranks, &steps, &spans, &slow};
    char error[TRACE_ERROR_SIZE] = "cannot write";

    while (argc > 2 && pattern < PATTERNS && strcmp(argv[2], patterns[pattern]) != 0)
        pattern++;
    for (int i = 3; i < MIN(argc, 8); i++)
        *numbers[i - 3] = strtol(argv[i], NULL, 10);
    if (argc < 7 || pattern == PATTERNS || hosts < 1 || ranks < hosts || steps < 1) {
        fputs("usage: cluster DIR PATTERN HOSTS RANKS STEPS SPANS [SLOW_RANK]\n", stderr);
        return 2;
    }
    snprintf(settings.directory, sizeof(settings.directory), "%s", argv[1]);

    int64_t *last_ns = simulate();
    is_writing = true;
    while (host < hosts && write_host(&settings, last_ns, error))
        host++;
    free(last_ns);
    if (host < hosts) {
        fprintf(stderr, "%s\n", error);
        return 1;
    }
    printf("{\"events\": %ld, \"messages\": %ld, \"flows\": %ld, \"late_sender_ns\": %ld, "
           "\"collective_ns\": %ld}\n",
           truth.events, truth.messages, truth.flows, truth.late_sender_ns, truth.collective_ns);
    return 0;
}
