/*
 * A small message-driven runtime. Each strip of a cooling ring is an object with a user-level
 * thread, which sleeps until its neighbours' edges arrive and now and then moves to another worker.
 * It shows messages, multicast, idle time, and spans that begin on one thread and end on another.
 *
 *   corering run -o trace -- message_driven [WORKERS [STEPS]]
 *
 * It prints its own tallies, which the trace must agree with.
 */
#include <corering.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

#define STRIPS 12
#define CELLS 4096
#define MAX_WORKERS 64
#define STEPS_BETWEEN_MOVES 10
#define STACK_SIZE (256 << 10)

enum method { START, EDGE, ARRIVE, STOP };
enum side { LEFT, RIGHT };
enum wish { AWAIT_EDGES, MOVE, EXIT };

struct strip {
    cr_track id;
    _Atomic(struct worker *) home; /* No other worker touches the rest. */
    ucontext_t context;
    enum wish wish;
    int step;
    double edges[2][2]; /* By step and side: a neighbour is at most one step ahead. */
    int edge_count[2];
    double cells[2][CELLS + 2];
    char stack[STACK_SIZE];
};

struct message {
    enum method method;
    struct strip *strip;
    int step;
    enum side side;
    double value;
    uint64_t id;
    int sender;
    struct message *next;
};

struct worker {
    int id;
    pthread_t thread;
    ucontext_t scheduler;
    pthread_mutex_t lock; /* Guards the mailbox. */
    pthread_cond_t has_mail;
    struct message *first, *last;
    uint32_t serial;
    long sent, multicast, received, suspends, arrivals;
};

static struct worker workers[MAX_WORKERS];
static struct strip strips[STRIPS];
static int worker_count = 4, step_count = 100;
static atomic_int unfinished = STRIPS;

/* ---- Messages ---- */

static cr_name method_name(enum method method)
{
    static const char *const names[] = {"Main::start", "Strip::edge", "Strip::arrive",
                                        "Main::stop"};

    return cr_intern(names[method]);
}

static void stamp(struct worker *self, struct message *message)
{
    message->sender = self->id;
    message->id = (uint64_t)self->id << 32 | ++self->serial;
}

static struct cr_message envelope(const struct message *message, int peer)
{
    return (struct cr_message){
        .peer = peer, .bytes = sizeof *message, .tag = message->method, .id = message->id};
}

static void deliver(struct worker *target, struct message message)
{
    struct message *copy = malloc(sizeof *copy);

    if (!copy) {
        perror("message_driven");
        exit(1);
    }
    *copy = message;
    copy->next = NULL;
    pthread_mutex_lock(&target->lock);
    /* Under the lock, so that the new home cannot pass the strip on before this store. */
    if (message.method == ARRIVE)
        message.strip->home = target;
    *(target->first ? &target->last->next : &target->first) = copy;
    target->last = copy;
    pthread_cond_signal(&target->has_mail);
    pthread_mutex_unlock(&target->lock);
}

static void send_to(struct worker *self, struct worker *target, struct message message)
{
    stamp(self, &message);
    struct cr_message traced = envelope(&message, target->id);
    cr_send(method_name(message.method), &traced);
    self->sent++;
    deliver(target, message);
}

static void send_to_all(struct worker *self, struct message message)
{
    int everyone[MAX_WORKERS];

    for (int i = 0; i < MAX_WORKERS; i++)
        everyone[i] = i;
    stamp(self, &message);
    struct cr_message traced = envelope(&message, -1);
    cr_multicast(method_name(message.method), &traced, everyone, (size_t)worker_count);
    for (int i = 0; i < worker_count; i++, self->multicast++)
        deliver(&workers[i], message);
}

static struct message receive(struct worker *self)
{
    pthread_mutex_lock(&self->lock);
    if (!self->first) {
        CR_SCOPE("idle");
        while (!self->first)
            pthread_cond_wait(&self->has_mail, &self->lock);
    }
    struct message *copy = self->first, message = *copy;
    self->first = copy->next;
    pthread_mutex_unlock(&self->lock);
    free(copy);

    struct cr_message traced = envelope(&message, message.sender);
    cr_receive(method_name(message.method), &traced);
    self->received++;
    return message;
}

/* ---- A strip's own thread ---- */

static void yield(struct strip *strip, enum wish wish)
{
    struct worker *home = strip->home;

    strip->wish = wish;
    swapcontext(&strip->context, &home->scheduler);
}

static void send_edge(struct strip *from, int offset, enum side side, double value)
{
    struct strip *to = &strips[(from - strips + STRIPS + offset) % STRIPS];

    CR_BEGIN("pack");
    struct message message = {
        .method = EDGE, .strip = to, .step = from->step, .side = side, .value = value};
    CR_END("pack");
    send_to(from->home, to->home, message);
}

static void take_step(struct strip *strip)
{
    int now = strip->step % 2;
    double *old = strip->cells[now], *new = strip->cells[!now];

    /* This span stays open while the strip sleeps, and while it moves. */
    CR_SCOPE_WITH("step", "number:int", strip->step);
    send_edge(strip, -1, RIGHT, old[1]);
    send_edge(strip, +1, LEFT, old[CELLS]);
    if ((strip->step + strip->id) % STEPS_BETWEEN_MOVES == 0)
        yield(strip, MOVE);
    if (strip->edge_count[now] < 2)
        yield(strip, AWAIT_EDGES);

    CR_SCOPE("diffuse");
    old[0] = strip->edges[now][LEFT];
    old[CELLS + 1] = strip->edges[now][RIGHT];
    strip->edge_count[now] = 0;
    for (int i = 1; i <= CELLS; i++)
        new[i] = (old[i - 1] + 2 * old[i] + old[i + 1]) / 4;
    CR_GAUGE("edge_temperature", new[1]);
}

static void strip_main(int index)
{
    struct strip *strip = &strips[index];

    for (; strip->step < step_count; strip->step++)
        take_step(strip);
    yield(strip, EXIT);
}

/* ---- The scheduler ---- */

static void switch_to(struct worker *self, struct strip *strip, enum cr_step how)
{
    cr_name name = CR_NAME("Strip");

    cr_track_step(name, strip->id, CR_READY);
    cr_track_step(name, strip->id, how);
    swapcontext(&self->scheduler, &strip->context);
    if (strip->wish == EXIT) {
        cr_track_step(name, strip->id, CR_FINISH);
        cr_track_step(name, strip->id, CR_DESTROY);
        if (--unfinished == 0)
            send_to_all(self, (struct message){.method = STOP});
        return;
    }
    /* Recorded before the strip is given away, so that its resume comes later in the trace. */
    cr_track_step(name, strip->id, CR_SUSPEND);
    self->suspends++;
    if (strip->wish == MOVE)
        send_to(self, &workers[(self->id + 1) % worker_count],
                (struct message){.method = ARRIVE, .strip = strip});
}

static void start_strip(struct worker *self, struct strip *strip)
{
    cr_track_step(CR_NAME("Strip"), strip->id, CR_CREATE);
    getcontext(&strip->context);
    strip->context.uc_stack = (stack_t){.ss_sp = strip->stack, .ss_size = sizeof strip->stack};
    makecontext(&strip->context, (void (*)(void))strip_main, 1, (int)(strip - strips));
    switch_to(self, strip, CR_RUN);
}

static void take_edge(struct worker *self, struct message message)
{
    struct strip *strip = message.strip;
    struct worker *home = strip->home;

    if (home != self) { /* It has moved since the message was sent. */
        send_to(self, home, message);
        return;
    }
    CR_BEGIN("unpack");
    strip->edges[message.step % 2][message.side] = message.value;
    strip->edge_count[message.step % 2]++;
    CR_END("unpack");
    if (strip->wish == AWAIT_EDGES && strip->edge_count[strip->step % 2] == 2)
        switch_to(self, strip, CR_RESUME);
}

static bool dispatch(struct worker *self, struct message message)
{
    switch (message.method) {
    case START: {
        CR_SCOPE("Main::start");
        for (int index = self->id; index < STRIPS; index += worker_count)
            start_strip(self, &strips[index]);
        return true;
    }
    case EDGE: {
        CR_SCOPE_WITH("Strip::edge", "object:int", message.strip - strips);
        take_edge(self, message);
        return true;
    }
    case ARRIVE: {
        CR_SCOPE_WITH("Strip::arrive", "object:int", message.strip - strips);
        self->arrivals++;
        switch_to(self, message.strip, CR_RESUME);
        return true;
    }
    default: {
        CR_SCOPE("Main::stop");
        return false;
    }
    }
}

static void *work(void *argument)
{
    struct worker *self = argument;
    char name[32];

    snprintf(name, sizeof name, "worker %d", self->id);
    cr_set_thread_name(name);
    cr_set_worker(self->id);
    while (dispatch(self, receive(self)))
        continue;
    return NULL;
}

static void run_workers(void)
{
    for (int i = 0; i < worker_count; i++) {
        workers[i].id = i;
        pthread_mutex_init(&workers[i].lock, NULL);
        pthread_cond_init(&workers[i].has_mail, NULL);
    }
    send_to_all(&workers[0], (struct message){.method = START});
    for (int i = 1; i < worker_count; i++)
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0) {
            fputs("message_driven: cannot start a worker\n", stderr);
            exit(1);
        }
    work(&workers[0]);
    for (int i = 1; i < worker_count; i++)
        pthread_join(workers[i].thread, NULL);
}

/* Diffusion on a ring conserves heat, unless an edge went astray. */
static double total_heat(void)
{
    double heat = 0;

    for (struct strip *strip = strips; strip < strips + STRIPS; strip++)
        for (int i = 1; i <= CELLS; i++)
            heat += strip->cells[strip->step % 2][i];
    return heat;
}

int main(int argc, char **argv)
{
    worker_count = argc > 1 ? atoi(argv[1]) : worker_count;
    step_count = argc > 2 ? atoi(argv[2]) : step_count;
    if (worker_count < 1 || worker_count > MAX_WORKERS || step_count < 1) {
        fprintf(stderr, "usage: %s [WORKERS (1-%d) [STEPS]]\n", argv[0], MAX_WORKERS);
        return 2;
    }
    cr_set_worker(0);
    cr_classify(CR_NAME("idle"), CR_IDLE);
    cr_classify(CR_NAME("pack"), CR_COMMUNICATING);
    cr_classify(CR_NAME("unpack"), CR_COMMUNICATING);
    cr_memory(sizeof strips);
    for (int index = 0; index < STRIPS; index++) {
        strips[index].id = (cr_track)index + 1;
        strips[index].home = &workers[index % worker_count];
        strips[index].cells[0][1] = 100.0 * (index + 1);
    }

    double before = total_heat();
    cr_phase(CR_NAME("cool"));
    run_workers();
    double error = fabs(total_heat() - before);

    printf("strips=%d steps=%d error=%.1e\n", STRIPS, step_count, error);
    for (struct worker *worker = workers; worker < workers + worker_count; worker++)
        printf("worker=%d sent=%ld multicast=%ld received=%ld suspends=%ld arrivals=%ld\n",
               worker->id, worker->sent, worker->multicast, worker->received, worker->suspends,
               worker->arrivals);
    return error < 1e-6 ? 0 : 1;
}
