#include "analysis/course_wording.h"

#include "analysis/phrasing.h"

enum { MOST_IN_CYCLE = 6 };

/* `in` leads up to the first of function and span that there is. */
static void say_place(GString *text, const json_t *figures, const char *in)
{
    const char *name = string_at(figures, "name");

    if (string_at(figures, "function")) {
        g_string_append(text, in);
        say(text, figures,
            string_is(figures, "function", "[kernel]") ? "the kernel" : "\"{function}\"");
        if (string_at(figures, "caller"))
            say(text, figures, ", called from \"{caller}\"");
        in = ", inside ";
    }
    if (name && !string_is(figures, "function", name)) {
        g_string_append(text, in);
        say(text, figures, "\"{name}\"");
    }
}

static void say_others(GString *text, const json_t *figures)
{
    if (sum_at(figures, "others") > 0)
        say(text, figures,
            sum_at(figures, "others") == 1 ? " So does 1 other." : " So do {others} others.");
}

void say_slowdown(GString *text, const json_t *figures)
{
    bool sleeps = string_is(figures, "cause", "sleep"),
         stalls = string_is(figures, "shape", "stalls");

    say(text, figures,
        stalls ? "Steps stall every {every_steps} steps ({every_ns}): one then takes "
                 "{after_ns}, not {before_ns}."
        : string_is(figures, "shape", "drift")
            ? "Steps slowly went from {before_ns} to {after_ns}, from about {at_ns} on."
            : "Steps went from {before_ns} to {after_ns} at {at_ns}.");
    if (json_is_number(json_object_get(figures, "until_ns")))
        say(text, figures, " That lasted until {until_ns}.");
    if (string_is(figures, "cause", "communication")) {
        g_string_append(text, " No rank works longer, so the time goes to communication.");
        return;
    }
    say(text, figures,
        sleeps ? " {worker} is blocked for {more_ns} more" : " {worker} spends {more_ns} more");
    if (string_at(figures, "function") || string_at(figures, "name"))
        say_place(text, figures, " in ");
    else
        g_string_append(text, sleeps ? ", outside all spans" : " in its own code");
    g_string_append_c(text, '.');
    say_others(text, figures);
}

static void say_wait(GString *text, const json_t *wait)
{
    bool is_own = json_equal(json_object_get(wait, "worker"), json_object_get(wait, "waits_for"));

    say(text, wait,
        string_at(wait, "site") ? " waits in {site} for " : " waits in \"{name}\" for ");
    if (string_at(wait, "lock"))
        say(text, wait, "\"{lock}\", held by ");
    else if (string_at(wait, "site"))
        g_string_append(text, "a lock held by ");
    say(text, wait, is_own ? "itself" : "{waits_for}");
}

static void say_cycle(GString *text, const json_t *figures)
{
    const json_t *cycle = json_object_get(figures, "cycle");
    size_t length = json_array_size(cycle);

    say(text, figures, "Deadlock since {at_ns}: {worker}");
    for (size_t i = 0; i < MIN(length, MOST_IN_CYCLE); i++) {
        g_string_append(text, i ? ", which" : "");
        say_wait(text, json_array_get(cycle, i));
    }
    g_string_append(text, length > MOST_IN_CYCLE ? ", and so on in a circle." : ".");
    if (sum_at(figures, "waiting") > (trace_sum)length)
        say(text, figures, " In all, {waiting} threads are held up.");
}

void say_hung(GString *text, const json_t *figures)
{
    const json_t *waiter = json_array_get(json_object_get(figures, "waiters"), 0);

    if (string_is(figures, "state", "deadlocked")) {
        say_cycle(text, figures);
        return;
    }
    if (string_is(figures, "state", "exited")) {
        say(text, figures, "No progress since {at_ns}, when {worker} ended");
    } else {
        say(text, figures, "No progress since {at_ns}: {worker} waits for no one, and ");
        g_string_append(text, string_is(figures, "state", "running")  ? "is running"
                              : string_is(figures, "state", "asleep") ? "is blocked"
                                                                      : "stands");
        if (!string_at(figures, "function") && !string_at(figures, "name"))
            g_string_append(text, " outside all traced calls");
    }
    say_place(text, figures, " in ");
    g_string_append_c(text, '.');
    if (waiter) {
        say(text, waiter, " {worker}");
        say_wait(text, waiter);
        g_string_append_c(text, '.');
    }
    if (sum_at(figures, "waiting") > 1)
        say(text, figures, " In all, {waiting} threads are held up.");
}

void say_growing_memory(GString *text, const json_t *figures)
{
    say(text, figures,
        "The memory of {worker} keeps growing: from {before_bytes} at {at_ns} to "
        "{after_bytes}, by {per_second_bytes} a second.");
    if (sum_at(figures, "others") > 0)
        say(text, figures, " So does that of {others} more.");
}
