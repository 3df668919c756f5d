/* Makes the calls that its input names, one a line, and answers each with a line. */
#include <corering.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define IS(word) (strcmp(verb, word) == 0)

static void many_names(const char *prefix, long count)
{
    char text[256];

    for (long i = 0; i < count; i++) {
        snprintf(text, sizeof text, "%.200s%ld", prefix, i);
        cr_mark(cr_intern(text));
    }
}

/* Runs of values of every width, so that each way to store a number is used. */
static void varied_values(cr_name name, long count)
{
    uint64_t random = 1;

    for (long i = 0; i < count; i++) {
        random = random * 6364136223846793005u + 1442695040888963407u;
        cr_counter(name, (int64_t)random >> (i % 97 == 0 ? 0 : 63 - i * 64 / count));
    }
}

static int obey(const char *verb, long number, const char *text)
{
    cpu_set_t cpus;

    CPU_ZERO(&cpus);
    if (IS("begin") || IS("end") || IS("mark"))
        for (long i = 0; i < number; i++)
            (IS("begin") ? cr_begin : IS("end") ? cr_end : cr_mark)(cr_intern(text));
    else if (IS("count"))
        for (long i = 0; i < number; i++)
            cr_counter(cr_intern(text), i);
    else if (IS("vary"))
        varied_values(cr_intern(text), number);
    else if (IS("names"))
        many_names(text, number);
    else if (IS("note"))
        cr_note(text);
    else if (IS("state"))
        cr_state(cr_intern(text));
    else if (IS("classify"))
        cr_classify(cr_intern(text), number);
    else if (IS("phase"))
        cr_phase(cr_intern(text));
    else if (IS("send") || IS("receive"))
        (IS("send") ? cr_send : cr_receive)(cr_intern(text),
                                            &(struct cr_message){.peer = number, .bytes = 64});
    else if (IS("align"))
        cr_align_clock(number, cr_now(), strtoull(text, NULL, 10));
    else if (IS("run") || IS("suspend") || IS("resume") || IS("finish"))
        cr_track_step(cr_intern(text), number,
                      IS("run")       ? CR_RUN
                      : IS("suspend") ? CR_SUSPEND
                      : IS("resume")  ? CR_RESUME
                                      : CR_FINISH);
    else if (IS("pause") || IS("unpause"))
        (IS("pause") ? cr_pause : cr_resume)(number ? CR_PROCESS : CR_THREAD);
    else if (IS("sleep"))
        usleep(number * 1000);
    else if (IS("pin") && (CPU_SET(number, &cpus), 1))
        return sched_setaffinity(0, sizeof cpus, &cpus);
    else
        return -1;
    return 0;
}

int main(void)
{
    static char line[16384];

    while (fgets(line, sizeof line, stdin)) {
        char *rest = line;
        const char *verb = strsep(&rest, " "), *number = strsep(&rest, " \n");

        if (!number || obey(verb, strtol(number, NULL, 10), rest ? strsep(&rest, "\n") : "") != 0)
            return 2;
        puts("done");
        fflush(stdout);
    }
    return 0;
}
