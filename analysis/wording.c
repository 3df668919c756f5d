/*
 * To add a finding, call report_finding() in an analysis, with a new kind, and put its figures in
 * the object that you get back. Then add a row for that kind to `sentences` below, and one to the
 * table in docs/report.md. Notes work in the same way, with report_note() or report_unknown().
 */
#include "analysis/wording.h"

#include "analysis/course_wording.h"
#include "analysis/phrasing.h"

/* The function that hot_code.c has put in the figures. */
static void say_function(GString *text, const json_t *figures)
{
    bool is_kernel = string_is(figures, "function", "[kernel]");

    say(text, figures, is_kernel ? "the kernel" : "\"{function}\"");
    say_if(text, figures, "inlined_into", " (inlined into \"{inlined_into}\")");
    say_if(text, figures, "callee", " (most of it in \"{callee}\")");
    say_if(text, figures, "named_caller",
           " (which has no symbol, and runs under \"{named_caller}\")");
}

static void say_excess(GString *text, const json_t *figures)
{
    if (has(figures, "span")) {
        say(text, figures,
            " It spends {function_ns} in \"{span}\", and the others {others_function_ns}.");
    } else if (has(figures, "function")) {
        say(text, figures, " It spends {function_ns} in ");
        say_function(text, figures);
        if (sum_at(figures, "others_function_ns") > 0)
            say(text, figures, ", and the others {others_function_ns}");
        say(text, figures, has(figures, "may_be_chance") ? ", by only a few samples." : ".");
    }
}

static void say_own_part(GString *text, const json_t *figures)
{
    if (number_at(figures, "caused_share") < 0.75)
        say(text, figures, " It causes {caused_share} of that, and others like it the rest.");
}

static void end_with_excess(GString *text, const json_t *figures)
{
    say_own_part(text, figures);
    say_excess(text, figures);
}

static void end_imbalance(GString *text, const json_t *figures)
{
    say(text, figures,
        has(figures, "is_region")
            ? "\"{name}\" is out of balance: its threads lost {lost_ns} to the slowest. "
            : "The work is out of balance: threads lost {lost_ns} to the slowest. ");
    say(text, figures,
        number_at(figures, "caused_share") > 0.5 ? "The straggler is"
                                                 : "The straggler varies; the worst is");
    say(text, figures, " {worker}, and caused {caused_share} of that.");
    say_excess(text, figures);
}

static void end_slow_stage(GString *text, const json_t *figures)
{
    say(text, figures,
        has(figures, "is_guess") ? "others seem to wait for it" : "others wait for it");
    say(text, figures, ", one of them for {longest_waiter_ns}.");
    end_with_excess(text, figures);
}

static void end_lock(GString *text, const json_t *figures)
{
    say(text, figures, has(figures, "has_others") ? "several locks, most for " : "the lock ");
    say(text, figures, has(figures, "variable") ? "{variable}" : "{lock}");
    say(text, figures, has(figures, "site") ? " in {site}, " : " in \"{name}\", ");
    say(text, figures, "{count} {time|times}.");
    if (has(figures, "has_holder")) {
        say(text, figures, " For {caused_share} of that time it was held by {worker}");
        say(text, figures, string_at(figures, "inside") ? ", in \"{inside}\"." : ".");
    }
    if (has(figures, "samples")) {
        say(text, figures, " Its holders spend most time in ");
        say_function(text, figures);
        g_string_append_c(text, '.');
    }
}

static void end_late(GString *text, const json_t *figures)
{
    static const char *const ways[][2] = {{"sender_ns", "{sender_ns} as a sender"},
                                          {"receiver_ns", "{receiver_ns} as a receiver"},
                                          {"collective_ns", "{collective_ns} into collectives"}};
    size_t said = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
        if (20 * sum_at(figures, ways[i][0]) < sum_at(figures, "lost_ns"))
            continue;
        g_string_append(text, said++ ? ", " : " (");
        say(text, figures, ways[i][1]);
    }
    say(text, figures, said ? "), most in \"{name}\"." : ", most in \"{name}\".");
    say_own_part(text, figures);
    say_if(text, figures, "works_more",
           " It works for {working_ns}, the others for {others_working_ns} on average.");
    say_excess(text, figures);
}

static void say_waiters(GString *text, const json_t *figures)
{
    if (20 * sum_at(figures, "waited_ns") > sum_at(figures, "lost_ns"))
        say(text, figures, " That kept others waiting for {waited_ns}.");
}

static void end_preempted(GString *text, const json_t *figures)
{
    say(text, figures,
        number_at(figures, "caused_share") < 0.9
            ? "Workers were pre-empted for {own_ns}: they had work to do, but no core. "
              "{worker} lost {leader_ns} of that."
            : "{worker} was pre-empted for {leader_ns}: it had work to do, but no core.");
    say_if(text, figures, "cores", " There are {workers} workers for {cores} {core|cores}.");
    say_waiters(text, figures);
    if (has(figures, "function")) {
        say(text, figures, " Its hottest code is ");
        say_function(text, figures);
        g_string_append_c(text, '.');
    }
}

/* For time that threads spend themselves, in a way that `verb` gives. */
static void say_own_loss(GString *text, const json_t *figures, const char *verb)
{
    const bool are_several = number_at(figures, "caused_share") < 0.9;

    say(text, figures, are_several ? "Workers spent {own_ns} " : "{worker} spent {own_ns} ");
    g_string_append(text, verb);
    say(text, figures, has(figures, "name") ? ", most in \"{name}\"." : ".");
    if (are_several)
        say(text, figures, " The largest part is that of {worker}.");
    say_waiters(text, figures);
}

static void end_blocked(GString *text, const json_t *figures)
{
    if (!has(figures, "takes_turns")) {
        say_own_loss(text, figures,
                     has(figures, "name") ? "blocked"
                                          : "blocked in waits that were not traced, such as for a "
                                            "disk or the network");
        return;
    }
    say(text, figures,
        "Workers seem to take turns: they waited {lost_ns} for each other, and on average "
        "{busy_workers} of the {workers} were working. Most waited for is {worker}.");
    say_excess(text, figures);
}

static void end_critical_path(GString *text, const json_t *figures)
{
    say(text, figures, sum_at(figures, "unknown_dependences") ? "at most" : "only");
    say(text, figures,
        " {parallelism} of {workers} {worker|workers}: {path_ns} of their {work_ns} lie on one "
        "chain of "
        "dependences, ");
    say(text, figures, has(figures, "partly") ? "partly in \"{name}\"." : "most in \"{name}\".");
}

static void end_overhead(GString *text, const json_t *figures)
{
    static const char *const verbs[][2] = {
        {"idle", "idle"},
        {"waiting", "waiting, and the trace does not say for whom"},
        {"runtime", "in the runtime"},
        {"communicating", "communicating, without a late partner"},
        {"io", "on input and output"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++) {
        if (g_str_equal(string_at(figures, "kind"), verbs[i][0]))
            say_own_loss(text, figures, verbs[i][1]);
    }
}

static void say_gpu_wait(GString *text, const json_t *figures)
{
    say_own_loss(text, figures, "waiting for the GPU");
    say_if(text, figures, "kernel", " {worker} waited {kernel_ns} for \"{kernel}\".");
}

static void end_gpu_starved(GString *text, const json_t *figures)
{
    say_if(text, figures, "span", " For {span_ns} of that, the launch came after \"{span}\".");
    say_if(text, figures, "function", " Meanwhile the host spent {function_ns} in \"{function}\".");
    say_if(text, figures, "needs_samples", " Record with --trace cpu to see the host's function.");
}

static void end_gpu_copies(GString *text, const json_t *figures)
{
    say_if(
        text, figures, "pageable_share",
        " Pin the host's memory first: {pageable_share} of the copying is with pageable memory.");
}

static void end_hot_spot(GString *text, const json_t *figures)
{
    say_if(text, figures, "is_alone",
           has(figures, "idle_share")
               ? "Nothing stands out: the program is idle for {idle_share} of the time. "
               : "Nothing stands out. ");
    if (has(figures, "function")) {
        say(text, figures, "The hottest code is ");
        say_function(text, figures);
        say(text, figures,
            ": {function_ns} in itself, {work_share} of the sampled work ({samples} "
            "{sample|samples}).");
        return;
    }
    if (has(figures, "may_wait")) {
        say(text, figures,
            "The span with most time in itself is \"{name}\": {self_ns}, which may include time "
            "off the core.");
        return;
    }
    say(text, figures,
        sum_at(figures, "outside_ns") > sum_at(figures, "self_ns")
            ? "{outside_ns} of work lie outside all spans. Most of the rest"
            : "Most work");
    say(text, figures,
        " is done in \"{name}\": {self_ns} in itself, {self_share} of the workers' time.");
}

static void end_change(GString *text, const json_t *figures)
{
    static const char amount[] = " takes {size_ns} {more} ({after_ns}, was {before_ns})";

    if (has(figures, "after_calls") || has(figures, "after_call_ns")) {
        say(text, figures, "\"{name}\"");
        say(text, figures, amount);
        say(text, figures,
            has(figures, "after_calls")
                ? ": it is called {after_calls} {time|times}, {up} from {before_calls}."
                : ": a call takes {after_call_ns}, {up} from {before_call_ns}.");
    } else if (string_at(figures, "name") && !has(figures, "function")) {
        say(text, figures,
            sum_at(figures, "lost_ns") > 0 ? "\"{name}\" is new, and takes {after_ns}."
                                           : "\"{name}\" is gone, and took {before_ns}.");
    } else {
        say(text, figures,
            has(figures, "function")    ? "The function \"{name}\""
            : has(figures, "whole_run") ? "The run as a whole"
                                        : "Work outside all spans");
        say(text, figures, amount);
        g_string_append_c(text, '.');
    }
}

static const struct sentence {
    const char *kind;
    const char *text;
    void (*end)(GString *text, const json_t *figures); /* Adds what depends on the figures. */
} sentences[] = {
    /* The findings of a report. */
    {"imbalance", "", end_imbalance},
    {"lock", "Threads waited {lost_ns} for ", end_lock},
    {"late", "{worker} is late: others waited {lost_ns} for it", end_late},
    {"serial", "{worker} works alone, while other threads lose {lost_ns}.", end_with_excess},
    {"slow_stage", "{worker} is the slow stage: it is busy for {busy_share} of its time, and ",
     end_slow_stage},
    {"critical_path", "The tasks have work for ", end_critical_path},
    {"last_to_finish",
     "{worker} finishes last: those that started with it were done {lost_ns} sooner in all.",
     end_with_excess},
    {"preempted", "", end_preempted},
    {"blocked", "", end_blocked},
    {"outlier", .text = "{worker} is an outlier: it spends {lost_ns} more in \"{name}\" than a "
                        "typical worker."},
    {"idle", "", end_overhead},
    {"waiting", "", end_overhead},
    {"runtime", "", end_overhead},
    {"communicating", "", end_overhead},
    {"io", "", end_overhead},
    {"gpu_wait", "", say_gpu_wait},
    {"gpu_starved",
     "{gpu} waits for the host: for {lost_ns}, {gpu_share} of the time, it had finished all that "
     "the process had launched. It waits most for {worker}.",
     end_gpu_starved},
    {"gpu_small_launches",
     .text =
         "Launches are too small to pay: {count} kernels on {gpu} ran for {mean_ns} on average, "
         "and it rested for {lost_ns} before them. Fuse them, or launch them as a graph."},
    {"gpu_exposed_copies",
     "Copies overlap nothing: for {lost_ns}, {gpu_share} of the time, {gpu} copied and ran no "
     "kernel. Copy less, or copy on another stream while kernels run.",
     end_gpu_copies},
    {"slowdown", "", say_slowdown},
    {"hung", "", say_hung},
    {"growing_memory", "", say_growing_memory},
    {"tracing", .text = "Tracing itself held threads up for {lost_ns} at full rings. Use larger "
                        "rings, or exclude the most frequent spans."},
    {"hot_spot", "", end_hot_spot},

    /* What the trace lacks. */
    {"notice", .text = "Notice: {notice}"},
    {"more_notices", .text = "There are more notices: `corering print` shows them all."},
    {"dropped",
     .text = "{count} {event was|events were} dropped at full rings, so counts and times are too "
             "low. Larger rings or `on_full: wait` prevent that."},
    {"gpu_lost",
     .text =
         "{count} {record|records} of GPU work {was|were} dropped by CUPTI or had no times, so the "
         "GPU's figures are too low."},
    {"gpu_late", .text = "{count} {kernel or copy was|kernels or copies were} recorded long after "
                         "later ones, so the "
                         "GPU's busy time may be too low, and its rests are not judged."},
    {"lost_samples", .text = "{count} {sample or context switch was|samples and context switches "
                             "were} lost, so the functions' "
                             "times are too low. A lower `hertz` or `stack_size` prevents that."},
    {"cpu_unknown", .text =
                        "For {unknown_ns} of the workers' time, the sampler does not know "
                        "whether they were running. Their working time is therefore an estimate."},
    {"no_samples",
     .text = "There are no stack samples here. `corering run --trace cpu` takes them."},
    {"only_spans", .text = "The trace also has samples. Leave out --profile to see its functions."},
    {"none_inside", .text = "No sample fell inside a span named \"{name}\"."},
    {"no_such_function", .text = "No sampled function has \"{name}\" in its name."},
    {"damaged",
     .text = "The trace is damaged in {count} {place, which was|places, which were} skipped."},
    {"missed", .text = "keep_size deleted part of the trace before it could be read, so counts "
                       "and times are too low. Use --last, or a copy of the trace."},
    {"truncated", .text = "{count} {span lost its end, and counts|spans lost their end, and count} "
                          "up to where that was found."},
    {"not_closed", .text = "The trace is not closed: spans still open count up to {last_ns}."},
    {"paused", .text = "Recording was paused {count} {time|times}; that time is no one's work."},
    {"unmatched", .text = "{sends} {send|sends} and {receives} {receive|receives} have no partner "
                          "in what was read."},
    {"none_selected", .text = "No event is in the selection."},
    {"no_events", .text = "There are no events in this time."},
    {"rotated", .text = "The oldest files have been deleted: the trace now starts at {first_ns}."},
    {"hosts_missing",
     .text = "Some hosts are missing before {whole_ns}. Compare hosts with --from that time."},
    {"streams_missing", .text = "Before {whole_ns}, the samples or the events of a host have been "
                                "deleted. To analyse only what is whole, use --from that time."},
    {"copies", .text = "{count} {host folder is a copy of another, so its|host folders are copies "
                       "of others, so their} events count again."},
    {"unaligned", .text = "Hosts are aligned by their real-time clocks alone, so waits between "
                          "hosts are only as exact as those."},

    /* What the figures cannot tell. */
    {"spans_missing", .text = "Events are missing, so spans may be too, and their time counts for "
                              "the span around them."},
    {"off_core", .text = "The trace cannot tell whether a slow or late thread was working, or was "
                         "kept off its core. Record with --trace cpu to see that."},
    {"untraced_waits", .text = "Waits that were not traced, and time off the core, count as work, "
                               "so the parallel efficiency may be lower. Record with --trace cpu "
                               "to see them."},
    {"untraced_spins", .text = "A thread that spins in the program's own code counts as working. "
                               "Name such functions in the config, under sampling.idle_loops."},
    {"unseen_threads",
     .text = "{count} {thread|threads} of the ranks may have worked or only slept, and "
             "{is not counted as a worker|are not counted as workers}. Record with --trace cpu to "
             "tell."},
    {"lost_states", .text = "For {unknown_ns}, {unknown_share} of the workers' time, the trace "
                            "cannot tell whether they worked. If context switches were lost, "
                            "record with sampling.switches set to false."},
    {"short_lives",
     .text = "The workers did not all live for the whole run. The time before a "
             "worker starts and after it exits counts as lost, unless another has its place."},
    {"no_switches", .text = "No context switches were recorded. These figures come from the "
                            "kernel's totals, which do not say when a thread was off its core."},
    {"cut_stacks",
     .text = "The stacks of {cut} of the {count} {sample|samples} were cut, so the totals of "
             "their outer functions are too low."},
    {"polling",
     .text = "Workers polled for {unknown_ns}, {unknown_share} of their time. The trace cannot "
             "tell how much of that was work between polls, and how much was waiting. "
             "Record again with this release, or with --trace cpu."},
    {"cut_intervals", .text = "An interval that is cut counts with all its calls, since the trace "
                              "does not say when each was made."},
    {"untimed_intervals",
     .text = "{count} {interval|intervals} of unknown length {is|are} left out."},
    {"corrected_spans",
     .text = "The program corrected {count} {time of a span|times of spans}. These figures use "
             "the times at which they were recorded."},
    {"counter_rises", .text = "Where the kind is counter, a span gets the whole rise since the "
                              "sample before. Some of that may have happened outside it."},
    {"guessed_messages",
     .text = "{count} {message has|messages have} neither an id nor a number, and earlier "
             "events are missing. {It|They} may be paired wrongly."},
    {"guessed_senders", .text = "Some messages may be paired wrongly."},
    {"unknown_dependences",
     .text = "{count} {dependence names|dependences name} a task that is outside the selection or "
             "the process, or "
             "that finished too long before. The critical path may be longer, the parallelism "
             "lower, and the delays shorter."},

    /* The limits of the tables. */
    {"table_full",
     .text = "The table of {rows} filled up: {count} {case is|cases are} not in it, and a "
             "missing row may be larger than those shown."},
    {"table_cut", .text = "Of {count} {rows}, the largest {limit} are listed."},
    {"workers_cut", .text = "Of {count} threads, the first {limit} are listed."},
    {"breakdown_cut",
     .text = "The breakdown stops at {limit} rows, before {worker}. Select fewer ranks."},
    {"tree_full",
     .text = "The call tree is full at {limit} paths. Later ones are summed as \"{name}\"."},
    {"parties_full", .text = "The table of waiters and holders filled up, so others may have "
                             "waited or held a lock longer."},
    {"parties_cut", .text = "The JSON has the {limit} largest waiters and holders of a lock."},
    {"regions_forgotten",
     .text = "Too many parallel regions were open at once: {count} {run is|runs are} "
             "missing from the times."},
    {"pairs_forgotten", .text = "More than {limit} pairs of ranks exchanged messages, so some "
                                "waits for a late receiver may be missing."},
    {"collectives_forgotten",
     .text = "{count} {collective was|collectives were} given up before all members had "
             "been seen to leave, so {its|their} waits may be missing."},

    /* A comparison of two runs. */
    {"slower", "", end_change},
    {"faster", "", end_change},
    {"longer_wait", "", end_change},
    {"shorter_wait", "", end_change},
    {"noise", .text = "Without samples, a busier host looks like slower code. `--trace cpu` tells "
                      "them apart."},
    {"more_preempted", .text = "In the {run} run, workers were kept off their cores for {more_ns} "
                               "longer. That does not count as a change."},
    {"one_sampled", .text = "Only one run has stack samples, so functions are not compared."},
    {"before", .text = "Before: {note}"},
    {"after", .text = "After: {note}"},
    {"workers_differ",
     .text = "The runs differ in their number of workers, and times are sums over all workers."},
};

/* What a table's rows are called, for {rows}. Most go by the table's key. */
static const char *rows_of(const char *table)
{
    static const char *const names[][2] = {
        {"collectives", "last ranks into collectives"},
        {"gpu_kernels", "kernels"},
        {"gpu_ranges", "kernels by range"},
        {"gpu_waits", "waits for the GPU"},
        {"late_receivers", "late receivers"},
        {"late_senders", "late senders"},
        {"matrix", "communicating pairs"},
        {"regions", "parallel regions"},
        {"scheduler", "runtime overheads"},
        {"span_counters", "counters of spans"},
        {"tasks", "kinds of task"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (g_str_equal(table, names[i][0]))
            return names[i][1];
    }
    return table;
}

/* A kind that has no sentence is shown as it is. */
static json_t *word(json_t *figures)
{
    const char *kind = string_at(figures, "kind");

    if (has(figures, "table"))
        put_string(figures, "rows", rows_of(string_at(figures, "table")));
    for (size_t i = 0; i < G_N_ELEMENTS(sentences); i++) {
        if (!g_str_equal(kind, sentences[i].kind))
            continue;

        g_autoptr(GString) text = g_string_new(NULL);
        say(text, figures, sentences[i].text);
        if (sentences[i].end)
            sentences[i].end(text, figures);
        if (has(figures, "tells_gain") && has(figures, "cores") &&
            sum_at(figures, "gain_ns") < sum_at(figures, "lost_ns") / sum_at(figures, "workers"))
            say(text, figures, " Without more cores, mending this would gain at most {gain_ns}.");
        else if (has(figures, "tells_gain"))
            say(text, figures, " Mending this would gain at most {gain_ns}.");
        if (has(figures, "hottest")) {
            g_string_append(text, " The hottest code overall is ");
            say_function(text, json_object_get(figures, "hottest"));
            g_string_append_c(text, '.');
        }
        return json_string(text->str);
    }
    return json_string(kind);
}

static void word_notes(json_t *notes)
{
    for (size_t i = 0; i < json_array_size(notes); i++)
        json_array_set_new(notes, i, word(json_array_get(notes, i)));
}

static void word_finding(json_t *finding)
{
    static const char *const published[] = {
        "name", "function", "object", "samples", "working_ns", "others_working_ns",
        "lock", "variable", "site",   "span",    "gpu",        "kernel"};
    json_auto_t *figures = json_incref(json_object_get(finding, "figures"));

    for (size_t i = 0; i < G_N_ELEMENTS(published); i++) {
        if (has(figures, published[i]))
            json_object_set(finding, published[i], json_object_get(figures, published[i]));
    }
    json_object_del(finding, "figures");
    json_object_update_missing(figures, finding);
    json_object_set_new(finding, "text", word(figures));
}

json_t *wording_apply(json_t *result)
{
    json_t *findings = json_object_get(result, "findings"), *notes;
    const char *key;

    for (size_t i = 0; i < json_array_size(findings); i++)
        word_finding(json_array_get(findings, i));
    word_notes(json_object_get(result, "notes"));
    json_object_foreach(json_object_get(result, "unknown"), key, notes) word_notes(notes);
    return result;
}
