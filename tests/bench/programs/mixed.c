/*
 * mixed EVENTS: records about that many events on 64 threads, under 1,000 names. Spans nest three
 * deep, the innermost chosen at random, and one event in twenty is an end of a message.
 */
#include <corering.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    THREADS = 64,
    OUTER = 10,
    MIDDLE = 100,
    LEAVES = 888,          /* With "send" and "receive", 1,000 names. */
    EVENTS_PER_ROUND = 40, /* On average. */
    ROUNDS_PER_TURN = 128,
};

static cr_name names[OUTER + MIDDLE + LEAVES], send_name, receive_name;
static uint64_t rounds;
static pthread_barrier_t barrier;

/* A thread receives in each turn what the thread before it sent in the turn before. */
static void exchange(cr_name name, void (*record)(cr_name, const struct cr_message *), int sender,
                     int peer, uint64_t round)
{
    struct cr_message message = {
        .peer = peer, .bytes = 64u << round % 8, .id = round * THREADS + (uint64_t)sender + 1};

    cr_begin(name);
    record(name, &message);
    cr_end(name);
}

static unsigned pick(uint64_t *state, unsigned count)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (unsigned)((*state >> 32) * count >> 32);
}

static void compute(uint64_t *state, unsigned outer)
{
    cr_name middle = names[OUTER + outer * (MIDDLE / OUTER) + pick(state, MIDDLE / OUTER)];
    unsigned leaves = 1 + pick(state, 5);

    cr_begin(middle);
    for (unsigned i = 0; i < leaves; i++) {
        cr_name leaf = names[OUTER + MIDDLE + pick(state, LEAVES)];

        cr_begin(leaf);
        cr_end(leaf);
    }
    cr_end(middle);
}

static void *work(void *argument)
{
    int self = (int)(intptr_t)argument;
    int previous = (self + THREADS - 1) % THREADS;
    uint64_t state = (uint64_t)self, received = 0;

    cr_set_worker(self);
    for (uint64_t round = 0; round < rounds; round++) {
        unsigned outer = pick(&state, OUTER);

        /* With few cores, this keeps all the threads moving together. */
        if (round % ROUNDS_PER_TURN == 0)
            pthread_barrier_wait(&barrier);
        cr_begin(names[outer]);
        for (int i = 0; i < 4; i++)
            compute(&state, outer);
        exchange(send_name, cr_send, self, (self + 1) % THREADS, round);
        if (round >= ROUNDS_PER_TURN)
            exchange(receive_name, cr_receive, previous, previous, received++);
        cr_end(names[outer]);
    }
    pthread_barrier_wait(&barrier);
    while (received < rounds)
        exchange(receive_name, cr_receive, previous, previous, received++);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];

    if (argc != 2)
        return 2;
    rounds = strtoull(argv[1], NULL, 10) / (THREADS * EVENTS_PER_ROUND) + 1;
    for (int i = 0; i < OUTER + MIDDLE + LEAVES; i++) {
        char text[32];

        snprintf(text, sizeof(text), "function_%d", i);
        names[i] = cr_intern(text);
    }
    send_name = cr_classify(cr_intern("send"), CR_COMMUNICATING);
    receive_name = cr_classify(cr_intern("receive"), CR_COMMUNICATING);
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (intptr_t i = 0; i < THREADS; i++) {
        if (pthread_create(&threads[i], NULL, work, (void *)i) != 0)
            return 1;
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
