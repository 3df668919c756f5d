/*
 * Any message or collective could reach a rank that does not expect it, so ranks use postings:
 *
 *   1. Rank 0 posts "call".
 *   2. Each rank that sees it in time posts its own number. The others give up, unseen.
 *   3. If rank 0 sees every number in time, it posts "all". If not, it takes "call" down.
 *
 * Only rank 0 decides, and a rank that has answered waits for the decision, which it knows will
 * come. So a slow rank can turn the answer to no, but cannot make two ranks disagree.
 */
#include "roll_call.h"

#include "pause.h"
#include "postings.h"

#include <corering.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define MILLISECOND 1000000ull
#define LONGEST_STEP_NS (1000 * MILLISECOND)
#define DEFAULT_PATIENCE_MS 3000
#define MAX_PATIENCE_MS 3600000
#define LOOKUP_NS (10 * MILLISECOND) /* Rank 0 gets this much longer for each rank. */

/* Only if rank 0 or the postings fail half way does a rank wait this much longer. */
#define DECISION_GRACE_NS (120000 * MILLISECOND)

struct word {
    char text[16];
};

static struct word number(int rank)
{
    struct word word;

    snprintf(word.text, sizeof word.text, "%d", rank);
    return word;
}

/* A suspension counts as one step, or a rank could wake and give up on a call that goes ahead. */
static cr_time awake_now(void)
{
    static cr_time asked, awake;
    cr_time now = cr_now(), step = asked ? now - asked : 0;

    asked = now;
    return awake += step < LONGEST_STEP_NS ? step : LONGEST_STEP_NS;
}

/* Gives up at the deadline, or when the posting `as_long_as` is gone. That may be NULL. */
static bool await(const char *word, cr_time deadline, const char *as_long_as)
{
    struct pause pause = {.next_ns = 200000, .longest_ns = 50 * MILLISECOND};

    while (posting_find(word) != POSTING_PRESENT) {
        if (awake_now() > deadline || (as_long_as && posting_find(as_long_as) == POSTING_ABSENT))
            return false;
        pause_longer(&pause);
    }
    return true;
}

#define NOT_MEASURED "mpi: clocks were not measured, so hosts are aligned by real time: "

static void report_missing(int rank)
{
    char text[256];

    snprintf(text, sizeof text, NOT_MEASURED "rank %d is not traced, or was too slow%s", rank,
             postings_caveat());
    cr_notice(text);
}

static void call_the_roll(int size, cr_time deadline, void (*together)(void))
{
    int rank = 1;

    if (!posting_add("call")) {
        cr_notice(NOT_MEASURED "the ranks have no way to learn whether all of them are traced");
        return;
    }
    while (rank < size && await(number(rank).text, deadline + rank * LOOKUP_NS, NULL))
        rank++;
    if (rank < size) {
        report_missing(rank);
    } else if (posting_add("all")) {
        together();
        posting_remove("all");
    }
    posting_remove("call");
}

static void answer(int rank, cr_time deadline, cr_time last_deadline, void (*together)(void))
{
    if (!await("call", deadline, NULL)) {
        report_missing(0);
    } else if (posting_add(number(rank).text)) {
        if (await("all", last_deadline, "call"))
            together();
        posting_remove(number(rank).text);
    }
}

static uint64_t patience_ms(void)
{
    const char *text = getenv("CORERING_MPI_WAIT_MS");
    char *end;

    if (!text || !*text)
        return DEFAULT_PATIENCE_MS;

    long long value = strtoll(text, &end, 10);
    if (!*end && value >= 0 && value <= MAX_PATIENCE_MS)
        return value;
    cr_notice("mpi: CORERING_MPI_WAIT_MS is ignored: expected a whole number from 0 to 3600000");
    return DEFAULT_PATIENCE_MS;
}

void roll_call(void (*together)(void))
{
    uint64_t patience_ns = patience_ms() * MILLISECOND;
    cr_time deadline = awake_now() + patience_ns;
    MPI_Comm parent;
    int rank, size;

    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &size);
    PMPI_Comm_get_parent(&parent);
    if (size == 1 || parent != MPI_COMM_NULL || !patience_ns)
        return;
    if (rank == 0)
        call_the_roll(size, deadline, together);
    else
        answer(rank, deadline, deadline + size * LOOKUP_NS + DECISION_GRACE_NS, together);
}
