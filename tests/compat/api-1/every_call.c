/*
 * Frozen: uses every call, macro and constant of the first release, as C11 and as C++17. It records
 * what every_call.txt lists, and fails if a call changes errno.
 */
#include <corering.h>
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#if CR_API_VERSION < 1
#error "these headers are too old"
#endif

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
    cr_arg args[2];

    args[0].i = 5;
    args[1].text = "b";
    CR_MARK_WITH("all", "i:int u:uint f:float p:address s:text way:int{-1=back, 1=on we go}", -1,
                 UINT64_MAX, 0.5F, (void *)0x1000, "x", 1);
    CR_MARK_WITH("converted", "f:float i:int s:text missing:int", 3, 2.9, 7);
    CR_MARK_WITH("faulty", "bytes:number", 1);
    cr_emit(kind, CR_NAME("emitted"), args, 2);
    CR_SCOPE_WITH("with", "n:int", 1);
}

static void shapes(void)
{
    cr_arg args[CR_MAX_FIELDS] = {{0}};

    args[0].u = 11;
    args[3].f = 0.25;
    cr_emit(cr_define(CR_SHAPE_BEGIN, "n:uint"), CR_NAME("shaped"), args, 1);
    cr_emit(cr_define((enum cr_shape)CR_SHAPE_END, "n:uint"), CR_NAME("shaped"), args, 1);
    cr_emit(cr_define(CR_SHAPE_INTERVAL, "f:float"), CR_NAME("shaped"), args, 4);
    CR_BEGIN_WITH("twelve",
                  "a:int b:int c:int d:int e:int f:int g:int h:int i:int j:float k:text l:time", 1,
                  2, 3, 4, 5, 6, 7, 8, 9, 10.5, "eleven", 0);
    CR_END_WITH("twelve", "result:int", -1);
    CR_INTERVAL_WITH("fifteen",
                     "a:int b:int c:int d:int e:int f:int g:int h:int i:int j:int k:int l:int", 9,
                     0, 0, 101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 112);
}

static void understood_fields(void)
{
    CR_SCOPE_WITH("region", CR_FIELDS_REGION, 1, 1);
    CR_SCOPE_WITH("barrier", CR_FIELDS_BARRIER, 1);
    CR_SCOPE_WITH("peer", CR_FIELDS_PEER, -1, 2, 3);
    CR_SCOPE_WITH("lock", CR_FIELDS_LOCK, 0, (void *)0x2000);
    CR_SCOPE_WITH("join", CR_FIELDS_JOIN, 0);
    CR_SCOPE_WITH("collective", CR_FIELDS_COLLECTIVE, 7, 1, 1, -1, 8, 16);
}

static void classified(const char *text, enum cr_activity activity)
{
    cr_name name = cr_classify(cr_intern(text), activity);

    cr_begin(name);
    cr_end(name);
}

static void activities(void)
{
    classified("is unclassified", CR_UNCLASSIFIED);
    classified("is working", CR_WORKING);
    classified("is idle", CR_IDLE);
    classified("is waiting", CR_WAITING);
    classified("is runtime", CR_RUNTIME);
    classified("is communicating", CR_COMMUNICATING);
    classified("is io", CR_IO);
}

static void longest_texts(void)
{
    static char text[CR_MAX_TEXT_BYTES + 1];

    memset(text, 'n', CR_MAX_NAME_BYTES);
    cr_mark(cr_intern(text));
    memset(text, 't', CR_MAX_TEXT_BYTES);
    CR_MARK_WITH("longest", "text:text", text);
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

    cr_track_step(task, (cr_track)1, (enum cr_step)CR_CREATE);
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
    cr_state(cr_classify(CR_NAME("busy"), CR_WORKING));
    cr_restore_state();
    cr_data_write(task, (void *)16, 8);
    cr_data_read(task, (void *)16, 8, 1, 0);
    cr_placement(task, (void *)16, 4096, 0);
}

static void messages(void)
{
    const struct cr_message message = {.peer = 1, .bytes = 2, .tag = 3, .channel = 4, .id = 5};
    const int peers[] = {6, 7};
    uint64_t id = cr_new_id();

    cr_flow_out(CR_NAME("flow"), id);
    cr_flow_in(CR_NAME("flow"), id);
    cr_send(CR_NAME("message"), &message);
    cr_multicast(CR_NAME("message"), &message, peers, 2);
    cr_receive(CR_NAME("message"), &message);
}

#define CR_CATEGORY_left_out 0

static void switches(void)
{
    const enum cr_reach reaches[] = {CR_THREAD, CR_PROCESS};

    for (int i = 0; i < 2; i++) {
        cr_pause(reaches[i]);
        CR_MARK("never");
        cr_resume(reaches[i]);
    }
    CR_IN(left_out, CR_MARK("never"));
    CR_IN(kept, CR_COUNTER("category_default", CR_CATEGORY_DEFAULT));
    CR_MARK("excluded"); /* By the test's config. */
    CR_MARK_WITH("enabled", "on:int off:int attached:int", !!cr_enabled(CR_NAME("enabled")),
                 !!cr_enabled(CR_NAME("excluded")), !!cr_attached());
}

static void guarded(void)
{
#ifdef __cplusplus
    corering::scope guard(cr_intern("guard"));
#else
    CR_SCOPE("guard");
#endif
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
    shapes();
    understood_fields();
    activities();
    longest_texts();
    switches();
    guarded();
    cr_measure_stop();
    cr_memory(123);
    cr_read_system_counters();
    cr_use_counter_set(0);
    cr_reset_counters();
    cr_read_counters(CR_NAME("reading"));
    cr_notice("noticed");
    cr_align_clock(1, cr_now(), 0);
    cr_flush();
    return errno != EDOM;
}
