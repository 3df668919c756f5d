/* Records what the tests of `corering export` look for: export_sample SCENE [ARGUMENT]... */
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <corering.h>

enum { ROUNDS = 5, TASK = 7, INNER_TASK = 8, QUEUE = 99, TEAM = 8 };

/* Keeps events apart, even in formats that count microseconds. */
static void pass_time(void)
{
    for (cr_time until = cr_now() + 3000; cr_now() < until;)
        continue;
}

static void send_to(int pipe_end, int peer, uint64_t bytes)
{
    cr_name call = cr_classify(CR_NAME("MPI_Send"), CR_COMMUNICATING);
    CR_SCOPE_WITH("MPI_Send", CR_FIELDS_PEER, peer, 3, 0);

    cr_send(call, &(struct cr_message){peer, bytes, 3, 0, 0});
    pass_time();
    if (write(pipe_end, "", 1) != 1)
        exit(1);
}

static void receive_from(int pipe_end, int peer, uint64_t bytes)
{
    cr_name call = cr_classify(CR_NAME("MPI_Recv"), CR_COMMUNICATING);
    CR_SCOPE_WITH("MPI_Recv", CR_FIELDS_PEER, peer, 3, 0);
    char byte;

    if (read(pipe_end, &byte, 1) != 1)
        exit(1);
    cr_receive(call, &(struct cr_message){peer, bytes, 3, 0, 0});
}

static void *finish_task(void *unused)
{
    cr_set_worker(1);
    cr_set_thread_name("thief");
    cr_state(cr_classify(CR_NAME("seeking"), CR_IDLE));
    pass_time();
    cr_flow_in(CR_NAME("wake"), 41);
    cr_receive(CR_NAME("Tile::update"), &(struct cr_message){0, 512, 0, 0, 77});
    cr_steal(CR_NAME("Tile::update"), TASK, 0, 96);
    cr_state(cr_classify(CR_NAME("taskexec"), CR_WORKING));
    cr_track_step(CR_NAME("Tile::update"), TASK, CR_RESUME);
    cr_data_read(CR_NAME("tile"), (void *)0x1000, 256, -1, 0);
    pass_time();
    cr_track_step(CR_NAME("inner task"), INNER_TASK, CR_RUN);
    pass_time();
    cr_track_step(CR_NAME("inner task"), INNER_TASK, CR_FINISH);
    pass_time();
    CR_END("migrating");
    cr_track_step(CR_NAME("Tile::update"), TASK, CR_FINISH);
    cr_track_step(CR_NAME("Tile::update"), TASK, CR_DESTROY);
    cr_restore_state();
    pass_time();
    cr_restore_state();
    return unused;
}

static void move_a_task(void)
{
    pthread_t thief;

    cr_track_step(CR_NAME("Tile::update"), TASK, CR_CREATE);
    cr_placement(CR_NAME("tile"), (void *)0x1000, 256, 1);
    cr_track_step(CR_NAME("Tile::update"), TASK, CR_RUN);
    CR_BEGIN("migrating");
    cr_data_write(CR_NAME("tile"), (void *)0x1000, 256);
    pass_time();
    cr_track_step(CR_NAME("Tile::update"), TASK, CR_SUSPEND);
    cr_flow_out(CR_NAME("wake"), 41);
    cr_send(CR_NAME("Tile::update"), &(struct cr_message){1, 512, 0, 0, 77});
    pthread_create(&thief, NULL, finish_task, NULL);
    pthread_join(thief, NULL);
}

static void use_own_times(cr_time began)
{
    cr_time now = cr_now(), step = (now - began) / 8;

    cr_interval(CR_NAME("kernel"), QUEUE, began + 4 * step, began + 7 * step);
    cr_interval(CR_NAME("copy"), QUEUE, began + 3 * step, began + 5 * step);
    cr_interval(CR_NAME("kernel"), QUEUE, began, began + step);
    cr_note_over("a long note", began + step, now);
    cr_counter_at(CR_NAME("queue_length"), -4, began);
}

static void run_rank(int rank, int in, int out)
{
    cr_time began = cr_now();

    cr_set_rank(rank);
    cr_set_worker(0);
    cr_phase(CR_NAME("setup"));
    CR_MARK_WITH("communicator", "channel:uint rank:int members:uint", 0, rank, 2);
    CR_MARK_WITH("communicator", "channel:uint rank:int members:uint", 5, 1 - rank, 2);
    CR_MARK_WITH("tagged", "type:uint value:int{2=second}", 1234, 2);
    cr_memory(4096);
    cr_phase(CR_NAME("iterate"));
    cr_measure_start();
    for (int round = 0; round < ROUNDS; round++) {
        CR_SCOPE_WITH("step", "round:int way:int{0=up,1=down} ratio:float at:address why:text",
                      round - 1, round % 2, 0.25, 0xbeef, "because");
        CR_BEGIN("solve");
        pass_time();
        CR_COUNTER("queue_length", 10 * rank + round);
        CR_GAUGE("residual", 1.5 / (1 << round));
        CR_END_WITH("solve", "iterations:uint", 12);
        (rank == 0 ? send_to : receive_from)(rank == 0 ? out : in, 1 - rank, 100 + round);
        (rank == 1 ? send_to : receive_from)(rank == 1 ? out : in, 1 - rank, 200 + round);
        CR_MARK("checkpoint");
    }
    cr_measure_stop();
    cr_phase(CR_NAME("finish"));
    cr_classify(CR_NAME("MPI_Bcast"), CR_COMMUNICATING);
    CR_BEGIN_WITH("MPI_Bcast", CR_FIELDS_COLLECTIVE, 5, 0, 2, 0, rank ? 0 : 64, rank ? 64 : 0);
    pass_time();
    CR_END("MPI_Bcast");
    cr_note("all done");
    if (rank == 0) {
        move_a_task();
        use_own_times(began);
        cr_send(CR_NAME("unanswered"), &(struct cr_message){1, 9, 8, 0, 0});
    }
}

/* Rank 1 is the parent, so that it appears first. */
static void tour(void)
{
    int up[2], down[2];

    CR_MARK("start");
    if (pipe(up) != 0 || pipe(down) != 0)
        exit(1);
    if (fork() == 0) {
        run_rank(0, down[0], up[1]);
        return;
    }
    run_rank(1, up[0], down[1]);
    wait(NULL);
}

/* Uses each argument wherever a program can put text. */
static void names(char **texts)
{
    cr_kind kind = cr_define(CR_SHAPE_MARK, "struct:text 9\"a\\:int{1=\"x\\\n\xff} 9_a_:float "
                                            "Bool:uint name:text");

    cr_set_thread_name("th\"read\n\\\xff");
    for (; *texts; texts++) {
        cr_name name = cr_intern(*texts);

        cr_phase(name);
        cr_state(name);
        cr_begin(name);
        cr_begin(name);
        cr_emit(kind, name, (cr_arg[]){{.text = *texts}, {.i = 1}, {.f = NAN}, {.u = -1}}, 4);
        cr_counter(name, INT64_MIN);
        cr_gauge(name, INFINITY);
        cr_gauge(name, NAN);
        cr_note(*texts);
        pass_time();
        cr_end(name);
        pass_time();
        cr_end(name);
        cr_interval(name, 0, cr_now(), 1);
        cr_interval(name, 0, 0, cr_now() + 1000);
    }
}

#define PHASE "vp:int task:int cycles:uint instructions:uint cache_misses:uint"

static void scheduler(void)
{
    cr_set_worker(3);
    CR_MARK_WITH("AppResponderInvocation_start", PHASE, 1, 2, 10, 11, 12);
    CR_BEGIN_WITH("AppResponder", PHASE, 1, 2, 20, 21, 22);
    CR_END_WITH("AppResponder", PHASE, 1, 2, 30, 31, 32);
    CR_MARK_WITH("AssignerInvocation_start", "task:int vp:int", 2, -1);
    CR_MARK("NextAssigner_start");
    CR_BEGIN_WITH("Assigner", "vp:int task:int", 4, 5);
    CR_MARK("something else");
    CR_END("Assigner");
    CR_BEGIN_WITH("Work", PHASE, 4, 5, 40, 41, 42);
    CR_BEGIN("Workshop");
    CR_END("Workshop");
    CR_END_WITH("Work", "cycles:uint instructions:uint cache_misses:uint", UINT64_MAX, 51, 52);
    CR_MARK_WITH("HwResponderInvocation_start", PHASE, 4, 5, 60, 61, 62);
    CR_MARK_WITH("Timestamp_start", PHASE, 4, 5, 70, 71, 72);
    CR_MARK_WITH("Timestamp_end", PHASE, 4, 5, 80, 81, 82);
    CR_BEGIN("Work"); /* It never ends. */
}

static void flood(long rounds)
{
    for (long round = 0; round < rounds; round++) {
        CR_SCOPE("round");
    }
}

/* Stops itself before each of two floods, and is killed inside a span. */
static void losses(long rounds)
{
    CR_BEGIN("whole");
    for (int half = 0; half < 2; half++) {
        raise(SIGSTOP);
        flood(rounds);
    }
    raise(SIGKILL);
}

static void *work(void *rounds)
{
    for (long round = 0; round < (long)rounds; round++) {
        CR_SCOPE("work");
        usleep(1000);
    }
    return NULL;
}

static void team(void)
{
    pthread_t threads[TEAM];

    for (long i = 0; i < TEAM; i++)
        pthread_create(&threads[i], NULL, work, (void *)(i + 1));
    for (long i = 0; i < TEAM; i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
    const char *scene = argc > 1 ? argv[1] : "";

    if (strcmp(scene, "tour") == 0)
        tour();
    else if (strcmp(scene, "names") == 0)
        names(argv + 2);
    else if (strcmp(scene, "scheduler") == 0)
        scheduler();
    else if (argc == 3 && strcmp(scene, "flood") == 0)
        flood(atol(argv[2]));
    else if (argc == 3 && strcmp(scene, "losses") == 0)
        losses(atol(argv[2]));
    else if (argc == 3 && strcmp(scene, "deep") == 0)
        for (long depth = atol(argv[2]); depth > 0; depth--)
            CR_BEGIN("deep");
    else if (strcmp(scene, "team") == 0)
        team();
    else
        return fputs("unknown scene\n", stderr), 2;
    return 0;
}
