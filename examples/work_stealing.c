/*
 * A small work-stealing runtime that factors a matrix (tiled Cholesky) as a graph of tasks.
 * It shows tracks, dependences, states, steals, pushes, data accesses and scheduler phases.
 *
 *   corering run -o trace -- work_stealing [WORKERS [TILES_PER_SIDE]]
 *
 * It prints its own tallies, which the trace must agree with.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <corering.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SIDE 32
#define MAX_TILES 40
#define MAX_WORKERS 64
#define PHASE_FIELDS "vp:int task:int"

struct tile {
    double at[SIDE][SIDE];
    struct task *last_writer; /* While the graph is built. */
    int producer_cpu;
    cr_time produced;
};

struct task {
    cr_track id;
    cr_name name;
    void (*kernel)(struct tile *out, const struct tile *a, const struct tile *b);
    struct tile *out, *in[2];
    int in_count;
    atomic_int missing; /* Predecessors that have not finished. */
    int successor_count;
    struct task *successors[MAX_TILES];
    struct task *older, *newer;
};

struct worker {
    int id;
    pthread_t thread;
    pthread_mutex_t lock; /* Guards the queue. */
    struct task *oldest, *newest;
    long queued;
    long executed, steals, pushes, reads;
};

static struct worker workers[MAX_WORKERS];
static struct tile *tiles;
static int worker_count = 4, tile_count = 12;
static long created, dependences;
static atomic_long unfinished;
static sem_t available; /* One for each queued task, and at the end one for each worker. */

/* ---- The runtime ---- */

static void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);

    if (!memory) {
        perror("work_stealing");
        exit(1);
    }
    return memory;
}

static void make_ready(struct worker *self, struct task *task, struct worker *target)
{
    cr_track_step(task->name, task->id, CR_READY);
    if (target != self) {
        cr_push(task->name, task->id, target->id, sizeof task->out->at);
        self->pushes++;
        CR_COUNTER("wq_pushes", self->pushes);
    }
    pthread_mutex_lock(&target->lock);
    task->older = target->newest;
    *(target->newest ? &target->newest->newer : &target->oldest) = task;
    target->newest = task;
    target->queued++;
    pthread_mutex_unlock(&target->lock);
    sem_post(&available);
}

/* The owner takes the newest task, whose data is still in its cache. A thief takes the oldest. */
static struct task *take(struct worker *self, struct worker *owner)
{
    pthread_mutex_lock(&owner->lock);
    struct task *task = owner == self ? owner->newest : owner->oldest;
    if (task) {
        *(task->older ? &task->older->newer : &owner->oldest) = task->newer;
        *(task->newer ? &task->newer->older : &owner->newest) = task->older;
        owner->queued--;
    }
    if (owner == self)
        CR_COUNTER("wq_length", self->queued);
    pthread_mutex_unlock(&owner->lock);
    return task;
}

static struct task *next_task(struct worker *self)
{
    CR_STATE("seeking", CR_IDLE);
    while (sem_wait(&available) != 0)
        continue;
    if (unfinished == 0)
        return NULL;

    CR_BEGIN("Assigner");
    struct worker *owner = self;
    struct task *task;
    while (!(task = take(self, owner)))
        owner = &workers[(owner->id + 1) % worker_count];
    if (owner != self) {
        cr_steal(task->name, task->id, owner->id, sizeof task->out->at);
        self->steals++;
        CR_COUNTER("wq_steals", self->steals);
    }
    CR_END_WITH("Assigner", PHASE_FIELDS, self->id, task->id);
    return task;
}

static void execute(struct worker *self, struct task *task)
{
    CR_STATE("taskexec", CR_WORKING);
    CR_SCOPE_WITH("Work", PHASE_FIELDS, self->id, task->id);

    cr_track_step(task->name, task->id, CR_RUN);
    for (int i = 0; i < task->in_count; i++, self->reads++)
        cr_data_read(CR_NAME("tile"), task->in[i]->at, sizeof task->in[i]->at,
                     task->in[i]->producer_cpu, task->in[i]->produced);
    task->kernel(task->out, task->in[0], task->in[1]);
    cr_data_write(CR_NAME("tile"), task->out->at, sizeof task->out->at);
    task->out->producer_cpu = sched_getcpu();
    task->out->produced = cr_now();
    cr_track_step(task->name, task->id, CR_FINISH);

    self->executed++;
    CR_COUNTER("num_texec", self->executed);
}

static void retire(struct worker *self, struct task *task)
{
    CR_STATE("resdep", CR_RUNTIME);
    CR_SCOPE_WITH("AppResponder", PHASE_FIELDS, self->id, task->id);

    /* The first successor stays here. Handing out the rest spreads a wide fan-out quickly. */
    for (int i = 0, released = 0; i < task->successor_count; i++)
        if (--task->successors[i]->missing == 0)
            make_ready(self, task->successors[i], &workers[(self->id + released++) % worker_count]);
    cr_track_step(task->name, task->id, CR_DESTROY);
    free(task);
    if (--unfinished == 0)
        for (int i = 0; i < worker_count; i++)
            sem_post(&available);
}

static void *work(void *argument)
{
    struct worker *self = argument;
    char name[32];

    snprintf(name, sizeof name, "worker %d", self->id);
    cr_set_thread_name(name);
    cr_set_worker(self->id);
    for (struct task *task; (task = next_task(self));) {
        execute(self, task);
        retire(self, task);
    }
    cr_read_system_counters();
    return NULL;
}

/* The task follows the last writer of each tile that it touches. */
static struct task *spawn(struct task model)
{
    struct task *task = allocate(1, sizeof *task);
    struct tile *touched[] = {model.out, model.in[0], model.in[1]};

    CR_STATE("tcreate", CR_RUNTIME);
    *task = model;
    task->id = (cr_track)++created;
    unfinished++;
    cr_track_step(task->name, task->id, CR_CREATE);
    CR_COUNTER("num_tcreate", created);
    for (int i = 0; i <= model.in_count; i++) {
        struct task *before = touched[i]->last_writer;

        if (before) {
            before->successors[before->successor_count++] = task;
            task->missing++;
            dependences++;
            cr_depend(task->name, before->id, task->id);
        }
    }
    task->out->last_writer = task;
    cr_restore_state();
    return task;
}

static void run_graph(struct task *first)
{
    sem_init(&available, 0, 0);
    for (int i = 0; i < worker_count; i++) {
        workers[i].id = i;
        pthread_mutex_init(&workers[i].lock, NULL);
    }
    for (int i = 1; i < worker_count; i++)
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0) {
            fputs("work_stealing: cannot start a worker\n", stderr);
            exit(1);
        }
    make_ready(&workers[0], first, &workers[0]);
    work(&workers[0]);
    for (int i = 1; i < worker_count; i++)
        pthread_join(workers[i].thread, NULL);
}

/* ---- The computation ---- */

static double dot(const double *a, const double *b, int length)
{
    double sum = 0;

    for (int i = 0; i < length; i++)
        sum += a[i] * b[i];
    return sum;
}

static void factor(struct tile *out, const struct tile *a, const struct tile *b)
{
    (void)a, (void)b;
    for (int row = 0; row < SIDE; row++)
        for (int column = 0; column <= row; column++) {
            double rest = out->at[row][column] - dot(out->at[row], out->at[column], column);
            out->at[row][column] = column == row ? sqrt(rest) : rest / out->at[column][column];
        }
}

static void solve(struct tile *out, const struct tile *a, const struct tile *b)
{
    (void)b;
    for (int row = 0; row < SIDE; row++)
        for (int column = 0; column < SIDE; column++)
            out->at[row][column] =
                (out->at[row][column] - dot(out->at[row], a->at[column], column)) /
                a->at[column][column];
}

static void update(struct tile *out, const struct tile *a, const struct tile *b)
{
    for (int row = 0; row < SIDE; row++)
        for (int column = 0; column < SIDE; column++)
            out->at[row][column] -= dot(a->at[row], b->at[column], SIDE);
}

static struct tile *tile_at(int row, int column)
{
    return &tiles[row * (row + 1) / 2 + column];
}

static double *element(int row, int column)
{
    return &tile_at(row / SIDE, column / SIDE)->at[row % SIDE][column % SIDE];
}

static double original(int row, int column)
{
    return row == column ? 20 : 1.0 / (1 + abs(row - column));
}

static void fill_matrix(void)
{
    size_t count = (size_t)tile_count * (tile_count + 1) / 2;
    unsigned node = 0;

    tiles = allocate(count, sizeof *tiles);
    for (int row = 0; row < tile_count * SIDE; row++)
        for (int column = 0; column <= row; column++)
            *element(row, column) = original(row, column);
    syscall(SYS_getcpu, NULL, &node, NULL); /* Pages go to the node that touches them first. */
    cr_placement(CR_NAME("matrix"), tiles, count * sizeof *tiles, (int)node);
    cr_memory(count * sizeof *tiles);
}

static struct task *build_graph(void)
{
    struct task *first = NULL;

    for (int k = 0; k < tile_count; k++) {
        struct task *pivot =
            spawn((struct task){.name = CR_NAME("factor"), .kernel = factor, .out = tile_at(k, k)});

        first = first ? first : pivot;
        for (int i = k + 1; i < tile_count; i++) {
            spawn((struct task){.name = CR_NAME("solve"),
                                .kernel = solve,
                                .out = tile_at(i, k),
                                .in = {tile_at(k, k)},
                                .in_count = 1});
            for (int j = k + 1; j <= i; j++)
                spawn((struct task){.name = CR_NAME("update"),
                                    .kernel = update,
                                    .out = tile_at(i, j),
                                    .in = {tile_at(i, k), tile_at(j, k)},
                                    .in_count = j < i ? 2 : 1});
        }
    }
    return first;
}

/* Multiplies the factor by its transpose. The last row depends on every task. */
static double largest_error(void)
{
    int row = tile_count * SIDE - 1;
    double largest = 0;

    for (int column = 0; column <= row; column++) {
        double error = -original(row, column);

        for (int k = 0; k <= column; k++)
            error += *element(row, k) * *element(column, k);
        if (isnan(error) || fabs(error) > largest)
            largest = fabs(error);
    }
    return largest;
}

int main(int argc, char **argv)
{
    worker_count = argc > 1 ? atoi(argv[1]) : worker_count;
    tile_count = argc > 2 ? atoi(argv[2]) : tile_count;
    if (worker_count < 1 || worker_count > MAX_WORKERS || tile_count < 1 ||
        tile_count > MAX_TILES) {
        fprintf(stderr, "usage: %s [WORKERS (1-%d) [TILES_PER_SIDE (1-%d)]]\n", argv[0],
                MAX_WORKERS, MAX_TILES);
        return 2;
    }
    cr_set_worker(0);
    cr_classify(CR_NAME("Assigner"), CR_RUNTIME);

    cr_phase(CR_NAME("set up"));
    CR_STATE("init", CR_WORKING);
    fill_matrix();
    struct task *first = build_graph();

    cr_phase(CR_NAME("factorise"));
    cr_measure_start();
    run_graph(first);
    cr_measure_stop();

    cr_phase(CR_NAME("verify"));
    CR_STATE("verify", CR_WORKING);
    double error = largest_error();
    printf("tasks=%ld dependences=%ld error=%.1e\n", created, dependences, error);
    for (struct worker *worker = workers; worker < workers + worker_count; worker++)
        printf("worker=%d executed=%ld steals=%ld pushes=%ld reads=%ld\n", worker->id,
               worker->executed, worker->steals, worker->pushes, worker->reads);
    free(tiles);
    return error < 1e-9 ? 0 : 1;
}
