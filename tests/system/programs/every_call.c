/* Uses each call of the API once, with values that the test knows. Fails if one changes errno. */
#include <corering.h>
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <unistd.h>

static void plain(void)
{
    cr_name name = cr_intern("made");

    CR_SCOPE("scope");
    CR_BEGIN("span");
    CR_MARK("mark");
    CR_END("span");
    CR_COUNTER("low", INT64_MIN);
    CR_COUNTER("high", INT64_MAX);
    CR_GAUGE("third", 1.0 / 3);
    CR_GAUGE("nan", NAN);
    cr_begin(name);
    cr_mark(name);
    cr_counter(name, -7);
    cr_gauge(name, 2);
    cr_end(name);
    cr_note("hello");
    cr_mark(NULL);
    cr_mark(cr_intern(NULL));
    cr_label(3, "three");
    cr_mark(cr_numbered(3));
    cr_mark(cr_numbered(4));
}

static void typed(void)
{
    cr_kind kind = cr_define(CR_SHAPE_MARK, "a:int b:text c:text");

    CR_MARK_WITH("all", "i:int u:uint f:float p:address s:text way:int{-1=back, 1=on we go}", -1,
                 UINT64_MAX, 0.5F, (void *)0x1000, "x", 1);
    CR_MARK_WITH("converted", "f:float i:int s:text missing:int", 3, 2.9, 7);
    CR_MARK_WITH("faulty", "bytes:number", 1);
    cr_emit(kind, CR_NAME("emitted"), (cr_arg[]){{.i = 5}, {.text = "b"}}, 2);
    CR_SCOPE_WITH("with", "n:int", 1);
}

static void timed(void)
{
    cr_time start = cr_now();

    CR_MARK("started");
    usleep(20000);
    CR_MARK("ended");
    cr_time end = cr_now();
    cr_interval(CR_NAME("interval"), 9, start, end);
    CR_INTERVAL_WITH("kernel", "grid:uint", 9, start, start + 1000000, 64);
    cr_note_over("over", start, end);
    cr_counter_at(CR_NAME("counter_at"), 1, start);
    cr_gauge_at(CR_NAME("gauge_at"), 1.5, 0);
    cr_correct_time(CR_NAME("started"), start);
}

static void *resume_elsewhere(void *unused)
{
    cr_set_thread_name("thief");
    cr_set_worker(1);
    cr_steal(CR_NAME("task"), 1, 0, 64);
    cr_track_step(CR_NAME("task"), 1, CR_RESUME);
    CR_END("moves");
    cr_track_step(CR_NAME("task"), 1, CR_FINISH);
    return unused;
}

static void tasks(void)
{
    cr_name task = CR_NAME("task");
    pthread_t thread;

    cr_track_step(task, 1, CR_CREATE);
    cr_depend(task, 1, 2);
    cr_track_step(task, 1, CR_READY);
    cr_track_step(task, 1, CR_RUN);
    CR_BEGIN("moves");
    cr_track_step(task, 1, CR_SUSPEND);
    cr_push(task, 1, 1, 32);
    pthread_create(&thread, NULL, resume_elsewhere, NULL);
    pthread_join(thread, NULL);
    cr_track_step(task, 1, CR_DESTROY);
    CR_STATE("seeking", CR_IDLE);
    CR_STATE("busy", CR_WORKING);
    cr_restore_state();
    cr_data_write(task, (void *)16, 8);
    cr_data_read(task, (void *)16, 8, 1, 0);
    cr_placement(task, (void *)16, 4096, 0);
}

static void messages(void)
{
    const struct cr_message message = {.peer = 1, .bytes = 2, .tag = 3, .channel = 4, .id = 5};
    uint64_t id = cr_new_id();

    cr_flow_out(CR_NAME("flow"), id);
    cr_flow_in(CR_NAME("flow"), id);
    cr_send(CR_NAME("message"), &message);
    cr_multicast(CR_NAME("message"), &message, (int[]){6, 7}, 2);
    cr_receive(CR_NAME("message"), &message);
}

int main(void)
{
    errno = EDOM;
    cr_set_rank(5);
    cr_phase(CR_NAME("phase"));
    cr_measure_start();
    plain();
    typed();
    timed();
    tasks();
    messages();
    cr_measure_stop();
    cr_memory(123);
    cr_read_system_counters();
    cr_notice("noticed");
    cr_flush();
    return errno != EDOM;
}
