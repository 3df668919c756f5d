/*
 * Goes through the phases "early", "middle" and "late", and measures the middle one. It records
 * what happened in the first two only in the last, after ARGV[1] other events, on a thread of its
 * own.
 */
#include <corering.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { PHASE_US = 20000, COPIES = 5000 };

static cr_time early, middle;

static cr_time spend_phase(const char *name)
{
    cr_phase(cr_intern(name));
    usleep(PHASE_US);
    cr_time now = cr_now();
    usleep(PHASE_US);
    return now;
}

static void *record_the_past(void *unused)
{
    cr_interval(CR_NAME("inside"), 7, early - 1000000, early);
    cr_interval(CR_NAME("across"), 8, early, middle);
    for (cr_time at = middle; at < middle + COPIES * 1000; at += 1000)
        cr_interval(CR_NAME("copy"), 9, at, at + 900);
    cr_note_over("remark", early - 1000000, early);
    cr_counter_at(CR_NAME("items"), 20, middle);
    cr_counter_at(CR_NAME("items"), 10, early);
    cr_gauge_at(CR_NAME("heat"), 1.5, early);
    cr_correct_time(CR_NAME("amended"), early);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    CR_BEGIN("main");
    cr_interval(CR_NAME("booked"), 6, cr_now(), cr_now() + 3600000000000);
    early = spend_phase("early");
    cr_measure_start();
    middle = spend_phase("middle");
    cr_measure_stop();
    spend_phase("late");
    for (long i = argc > 1 ? atol(argv[1]) : 0; i > 0; i--)
        CR_MARK("filler");
    if (pthread_create(&thread, NULL, record_the_past, NULL) != 0)
        return 1;
    pthread_join(thread, NULL);
    CR_END("main");
    return 0;
}
