/*
 * The lowest rank on each host speaks for it. In a round, rank 0 serves every speaker in turn,
 * notes an instant, and serves them all again. A speaker then knows rank 0's clock at one moment
 * before the instant and one after, and interpolates: so drift during the round adds no error,
 * however many hosts there are.
 */
#include "clocks.h"

#include "hash.h"
#include "pause.h"

#include <corering.h>
#include <limits.h>
#include <mpi.h>
#include <sched.h>
#include <stdbool.h>
#include <time.h>
#include <unistd.h>

#define PINGS 24
#define SPIN_NS 5000
#define LONGEST_SLEEP_NS 500000
/* Longer than a sleep, so that two partners do not go on putting each other to sleep. */
#define AWAKE_NS (4 * LONGEST_SLEEP_NS)

static MPI_Comm everyone = MPI_COMM_NULL;
static MPI_Comm speakers = MPI_COMM_NULL;

/* Rank 0's clock read `reference` within half a round trip of `local`. */
struct sample {
    cr_time local;
    cr_time reference;
    uint64_t round_trip_ns;
};

/* MPI's own waits may spin, and on a crowded host keep the partner from running. */
static void await(MPI_Request *request)
{
    struct pause pause = {.next_ns = 10000, .longest_ns = LONGEST_SLEEP_NS};
    cr_time began = cr_now();
    int done = 0;

    while (PMPI_Test(request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done) {
        uint64_t waited_ns = cr_now() - began;

        if (waited_ns > AWAKE_NS)
            pause_longer(&pause);
        else if (waited_ns > SPIN_NS)
            sched_yield();
    }
}

static void meet(void)
{
    MPI_Request request;

    PMPI_Ibarrier(everyone, &request);
    await(&request);
}

static void send_time(int speaker, cr_time time)
{
    PMPI_Send(&time, 1, MPI_UINT64_T, speaker, 0, speakers);
}

static cr_time receive_time(int speaker)
{
    cr_time time = 0;
    MPI_Request request;

    PMPI_Irecv(&time, 1, MPI_UINT64_T, speaker, 0, speakers, &request);
    await(&request);
    return time;
}

static void serve_speakers(int count)
{
    for (int speaker = 1; speaker < count; speaker++) {
        for (int ping = 0; ping < PINGS; ping++) {
            receive_time(speaker);
            send_time(speaker, cr_now());
        }
    }
}

static struct sample best_sample(void)
{
    struct sample best = {.round_trip_ns = UINT64_MAX};

    for (int ping = 0; ping < PINGS; ping++) {
        cr_time asked = cr_now();
        send_time(0, 0);
        cr_time reference = receive_time(0);
        uint64_t round_trip_ns = cr_now() - asked;

        if (round_trip_ns < best.round_trip_ns)
            best = (struct sample){asked + round_trip_ns / 2, reference, round_trip_ns};
    }
    return best;
}

/* Readers take equal numbers for one instant, and a trace may hold many jobs. So a round is
 * numbered by the microseconds since 1970, and still counts up if the clock is set back. */
static uint64_t next_round(void)
{
    static uint64_t round;
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t now_us = (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
    round = now_us > round ? now_us : round + 1;
    return round;
}

static void lead_round(void)
{
    uint64_t round = next_round();
    int count;

    PMPI_Comm_size(speakers, &count);
    serve_speakers(count);
    cr_time instant = cr_now();
    serve_speakers(count);
    for (int speaker = 1; speaker < count; speaker++) {
        send_time(speaker, instant);
        send_time(speaker, round);
    }
    cr_align_clock(round, instant, 0);
}

static void follow_round(void)
{
    struct sample before = best_sample();
    struct sample after = best_sample();
    cr_time instant = receive_time(0);
    uint64_t round = receive_time(0);
    double part = after.reference > before.reference
                      ? (double)(instant - before.reference) / (after.reference - before.reference)
                      : 0;

    /* A whole round trip, not half: then the larger of two hosts' figures bounds the error between
     * them. It must not be 0, which marks the reference. */
    double uncertainty_ns = (1 - part) * before.round_trip_ns + part * after.round_trip_ns;
    cr_align_clock(round, before.local + (cr_time)(part * (after.local - before.local)),
                   (uint64_t)uncertainty_ns + 1);
}

static void measure(void)
{
    int speaker = -1;

    if (speakers != MPI_COMM_NULL)
        PMPI_Comm_rank(speakers, &speaker);
    meet();
    if (speaker == 0)
        lead_round();
    else if (speaker > 0)
        follow_round();
    meet();
}

/* By name, as streams are: MPI may take containers for one host. */
static uint64_t host_identity(void)
{
    char name[HOST_NAME_MAX + 1] = "";

    gethostname(name, HOST_NAME_MAX);
    return hash_text(0, name);
}

static bool spans_hosts(uint64_t host)
{
    uint64_t own[] = {host, ~host}, seen[2];
    MPI_Request request;

    PMPI_Iallreduce(own, seen, 2, MPI_UINT64_T, MPI_BOR, MPI_COMM_WORLD, &request);
    await(&request);
    return (seen[0] & seen[1]) != 0;
}

/* Ranks keep their order in a split, so the first of a group is its lowest. */
static bool is_speaker(uint64_t host)
{
    MPI_Comm part, neighbors;
    int rank;

    /* A colour has 31 bits, too few to tell thousands of hosts apart. */
    PMPI_Comm_split(everyone, (int)(host & INT_MAX), 0, &part);
    PMPI_Comm_split(part, (int)(host >> 32 & INT_MAX), 0, &neighbors);
    PMPI_Comm_rank(neighbors, &rank);
    PMPI_Comm_free(&neighbors);
    PMPI_Comm_free(&part);
    return rank == 0;
}

void clocks_start(void)
{
    uint64_t host = host_identity();

    if (!spans_hosts(host))
        return;
    PMPI_Comm_dup(MPI_COMM_WORLD, &everyone);
    PMPI_Comm_split(everyone, is_speaker(host) ? 0 : MPI_UNDEFINED, 0, &speakers);
    measure();
}

void clocks_stop(void)
{
    if (everyone == MPI_COMM_NULL)
        return;
    measure();
    if (speakers != MPI_COMM_NULL)
        PMPI_Comm_free(&speakers);
    PMPI_Comm_free(&everyone);
}
