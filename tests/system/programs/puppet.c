/*
 * Records what it is told to on stdin, one "VERB NUMBER NAME" to a line, and answers each with the
 * time in nanoseconds on the monotonic clock. A | in a name stands for a line break.
 */
#include <corering.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static void begin_with(const char *fields, cr_name name, enum cr_activity activity, int64_t first)
{
    cr_emit(cr_define(CR_SHAPE_BEGIN, fields), cr_classify(name, activity), &(cr_arg){.i = first},
            1);
}

static void repeat(cr_name name, int64_t count)
{
    while (count-- > 0) {
        cr_begin(name);
        cr_end(name);
    }
}

static void intern_many(const char *stem, int64_t count)
{
    for (long i = 0; i < count; i++) {
        char text[CR_MAX_NAME_BYTES + 32];

        snprintf(text, sizeof(text), "%s%ld", stem, i);
        repeat(cr_intern(text), 1);
        cr_gauge(cr_intern(text), (double)i);
    }
}

#define WHEN(word, action)                                                                         \
    if (strcmp(verb, word) == 0)                                                                   \
    return (action), 0

static int obey(const char *verb, double value, const char *text)
{
    cr_name name = cr_intern(text);
    int64_t number = value > -1e18 && value < 1e18 ? (int64_t)value : 0;
    struct cr_message message = {.peer = number, .bytes = 64};

    WHEN("begin", cr_begin(name));
    WHEN("end", cr_end(name));
    WHEN("mark", cr_mark(name));
    WHEN("note", cr_note(text));
    WHEN("gauge", cr_gauge(name, value));
    WHEN("state", cr_state(cr_classify(name, number)));
    WHEN("rank", cr_set_rank(number));
    WHEN("name", cr_set_thread_name(text));
    WHEN("send", cr_send(name, &message));
    WHEN("receive", cr_receive(name, &message));
    WHEN("block", begin_with(CR_FIELDS_PEER, name, CR_COMMUNICATING, number));
    WHEN("lock", begin_with(CR_FIELDS_LOCK, name, CR_WAITING, number));
    WHEN("collective", begin_with(CR_FIELDS_COLLECTIVE, name, CR_COMMUNICATING, number));
    WHEN("sized", begin_with("bytes:uint more:uint", name, CR_WORKING, number));
    WHEN("interval", cr_interval(name, 7, cr_now() - number, cr_now()));
    WHEN("since", cr_interval(name, 7, number, cr_now()));
    WHEN("create", cr_track_step(name, number, CR_CREATE));
    WHEN("depend", cr_depend(name, number - 1, number));
    WHEN("run", cr_track_step(name, number, CR_RUN));
    WHEN("suspend", cr_track_step(name, number, CR_SUSPEND));
    WHEN("resume", cr_track_step(name, number, CR_RESUME));
    WHEN("finish", cr_track_step(name, number, CR_FINISH));
    WHEN("repeat", repeat(name, number));
    WHEN("many", intern_many(text, number));
    return 1;
}

int main(void)
{
    char line[CR_MAX_NAME_BYTES];

    while (fgets(line, sizeof(line), stdin)) {
        char *text = line, *verb = strsep(&text, " "), *number = strsep(&text, " ");
        struct timespec now;

        if (!text)
            return 2;
        text[strcspn(text, "\n")] = '\0';
        for (char *bar; (bar = strchr(text, '|'));)
            *bar = '\n';
        clock_gettime(CLOCK_MONOTONIC, &now);
        if (obey(verb, strtod(number, NULL), text) != 0)
            return 2;
        printf("%lld\n", now.tv_sec * 1000000000LL + now.tv_nsec);
        fflush(stdout);
    }
    return 0;
}
