/* Finds out who made the steps slower, and in what. A change that the host caused is no finding. */
#include "analysis/course.h"

#define EXPLAINED 0.5        /* A cause accounts for this much of a change. */
#define SURE_WITHOUT_CPU 1.3 /* Without a sampler, a smaller change may be the host's. */
/* Up to this factor, a long step that all compute is by design. If few do, up to half of it. */
#define BY_DESIGN_FACTOR 10
#define SHORTEST_UNEXPLAINED_NS 2e9

/* One thread on both sides of a change. */
struct contrast {
    const struct pace *pace;
    struct history_total before, after;
};

struct cause {
    const char *verdict; /* "work", "sleep" or "communication" make a finding. */
    const struct pace *pace;
    double more_ns; /* In a step. */
    const struct trace_name *span;
    const struct trace_call *call;
    bool by_caller;   /* The function takes longer only under this caller. */
    unsigned sharers; /* How many threads take about as much longer. */
};

static struct contrast contrast_of(const struct course_job *job, const struct pace *pace,
                                   const struct change *change)
{
    return (struct contrast){
        pace, history_total(&pace->history, pace->thread, change->before, &job->series),
        history_total(&pace->history, pace->thread, change->after, &job->series)};
}

static void contrast_clear(struct contrast *contrast)
{
    g_array_unref(contrast->before.functions);
    g_array_unref(contrast->after.functions);
}

static double rise(const struct contrast *contrast, double before, double after)
{
    return contrast->after.steps > 0 && contrast->before.steps > 0
               ? after / contrast->after.steps - before / contrast->before.steps
               : 0;
}

static double rise_of(const struct contrast *contrast, enum history_sum sum)
{
    return rise(contrast, contrast->before.sums[sum], contrast->after.sums[sum]);
}

static double share_of(const struct history_total *total, enum history_sum sum)
{
    return ratio(total->sums[sum], total->ns);
}

/* Samples may be few or lost, so they only share out the time of work. */
static double work_in(const struct history_total *total, const struct trace_function *function,
                      const struct trace_call *call)
{
    return history_function_ns(total, function, call) *
           MAX(ratio(total->sums[HISTORY_WORK], total->sums[HISTORY_SAMPLED]), 0.5);
}

static double rise_in(const struct contrast *contrast, const struct trace_function *function,
                      const struct trace_call *call)
{
    return rise(contrast, work_in(&contrast->before, function, call),
                work_in(&contrast->after, function, call));
}

static void find_function(const struct contrast *contrast, struct cause *cause)
{
    const GArray *functions = contrast->after.functions;
    double most_ns = cause->more_ns / 4, most_by_caller_ns = 0;

    for (guint i = 0; i < functions->len; i++) {
        const struct trace_call *call = g_array_index(functions, struct history_function, i).call;
        double ns = rise_in(contrast, call->function, NULL);
        double by_caller_ns = rise_in(contrast, call->function, call);

        if (ns > most_ns || (ns == most_ns && by_caller_ns > most_by_caller_ns)) {
            cause->call = call;
            most_ns = ns;
            most_by_caller_ns = by_caller_ns;
        }
    }
    if (!cause->call || !cause->call->caller || cause->call->caller->kind > TRACE_FRAME_INLINED)
        return;
    cause->by_caller =
        most_by_caller_ns > 0.7 * most_ns &&
        2 * history_function_ns(&contrast->before, cause->call->function, cause->call) <
            history_function_ns(&contrast->before, cause->call->function, NULL);
}

static void find_span(const struct contrast *contrast, struct cause *cause)
{
    double most_ns = EXPLAINED * cause->more_ns;

    for (unsigned i = 0; i < HISTORY_SPANS; i++) {
        double ns = rise(contrast, contrast->before.span_ns[i], contrast->after.span_ns[i]);

        if (contrast->pace->spans[i].is_own && ns > most_ns) {
            cause->span = contrast->pace->spans[i].name;
            most_ns = ns;
        }
    }
}

/* A program that goes on to something else has not got slower, even if it makes the same call. */
static bool has_moved_on(const struct course_job *job, const struct change *change)
{
    struct contrast pacer = contrast_of(job, job->pacer, change);
    double calls = ratio(pacer.before.sums[HISTORY_CALLS], pacer.before.steps);
    double sampled_ns = 0, gone_ns = 0;

    for (guint i = 0; i < pacer.before.functions->len; i++) {
        struct history_function was =
            g_array_index(pacer.before.functions, struct history_function, i);

        sampled_ns += was.ns;
        gone_ns += history_function_ns(&pacer.after, was.call->function, NULL) > 0 ? 0 : was.ns;
    }

    bool is_other_work = fabs(rise_of(&pacer, HISTORY_CALLS)) > calls / 3 ||
                         (gone_ns > 0.7 * sampled_ns && sampled_ns > pacer.before.ns / 5 &&
                          pacer.after.functions->len > 0);
    bool has_moved = pacer.before.phase != pacer.after.phase ||
                     (job->span->marker != MARKER_WORK && is_other_work);
    contrast_clear(&pacer);
    return has_moved;
}

/* A thread that takes part in the steps, unlike a helper that sleeps through them. */
static bool takes_part(const struct course_job *job, const struct contrast *contrast)
{
    if (contrast->pace == job->pacer || contrast->before.sums[HISTORY_CALLS] > 0)
        return true;
    /* After lost records a sleeper may seem to work, but it has no samples. */
    if (contrast->pace->thread->is_sampled && replay_cpu_use(contrast->pace->thread).has_switches &&
        contrast->before.functions->len + contrast->after.functions->len == 0)
        return false;
    return share_of(&contrast->before, HISTORY_WORK) > 0.05 ||
           share_of(&contrast->after, HISTORY_WORK) > 0.05;
}

struct survey {
    struct cause most[HISTORY_ASLEEP + 1];
    double preempted_share, more_preempted_share; /* The largest, after the change. */
    GArray *rises[HISTORY_ASLEEP + 1];
};

static void survey_threads(const struct course_job *job, const struct change *change,
                           struct survey *survey)
{
    for (guint i = 0; i < job->paces->len; i++) {
        struct contrast contrast = contrast_of(job, job->paces->pdata[i], change);
        double preempted = share_of(&contrast.after, HISTORY_PREEMPTED);

        for (int sum = 0; sum <= HISTORY_ASLEEP && takes_part(job, &contrast); sum++) {
            double ns = rise_of(&contrast, sum);

            g_array_append_val(survey->rises[sum], ns);
            if (ns > survey->most[sum].more_ns)
                survey->most[sum] = (struct cause){sum == HISTORY_WORK ? "work" : "sleep",
                                                   contrast.pace, .more_ns = ns};
            survey->preempted_share = MAX(survey->preempted_share, preempted);
            survey->more_preempted_share =
                MAX(survey->more_preempted_share,
                    preempted - share_of(&contrast.before, HISTORY_PREEMPTED));
        }
        contrast_clear(&contrast);
    }
}

/* A server that gets fewer requests also takes longer from one to the next. */
static bool may_be_idle(const struct course_job *job, const struct cause *cause)
{
    if (job->span->marker != MARKER_WORK || job->pacer->thread->thread->process->rank >= 0 ||
        cause->call)
        return false;
    return !cause->span || awaits_input(cause->span) ||
           (is_sleep(cause->span) &&
            4 * job->span->total_ns < 3 * (job->series.last_ns - job->span->first_ns));
}

static struct cause blame_thread(const struct course_job *job, const struct change *change,
                                 const struct survey *survey, enum history_sum sum)
{
    struct cause cause = survey->most[sum];

    if (!cause.pace)
        return cause;

    struct contrast contrast = contrast_of(job, cause.pace, change);
    if (sum == HISTORY_WORK)
        find_function(&contrast, &cause);
    find_span(&contrast, &cause);
    contrast_clear(&contrast);
    for (guint i = 0; i < survey->rises[sum]->len; i++)
        cause.sharers += g_array_index(survey->rises[sum], double, i) > 0.7 * cause.more_ns;
    return may_be_idle(job, &cause) ? (struct cause){.verdict = "idle"} : cause;
}

static struct cause judge(const struct course_job *job, const struct change *change,
                          const struct survey *survey)
{
    double more_ns = change->after_ns - change->before_ns;
    double needed_ns = EXPLAINED * more_ns * (1 - MIN(survey->preempted_share, 0.5));
    bool is_sampled = job->pacer->thread->is_sampled;

    if (survey->more_preempted_share * change->after_ns > EXPLAINED * more_ns &&
        survey->most[HISTORY_WORK].more_ns < MAX(EXPLAINED * more_ns, 0.4 * change->before_ns))
        return (struct cause){.verdict = "preempted"};
    if (!is_sampled &&
        (!change->is_clean || change->after_ns < SURE_WITHOUT_CPU * change->before_ns))
        return (struct cause){.verdict = "unknown"};
    if (has_moved_on(job, change))
        return (struct cause){.verdict = "other_work"};
    for (int sum = 0; sum <= HISTORY_ASLEEP; sum++) {
        if (survey->most[sum].more_ns > needed_ns && (sum == HISTORY_WORK || change->is_clean))
            return blame_thread(job, change, survey, sum);
    }
    if (job->pacer->thread->thread->process->rank >= 0 && change->is_clean &&
        survey->preempted_share < 0.1 && course_sees_all(job) &&
        (double)(change->until_ns - change->at_ns) > SHORTEST_UNEXPLAINED_NS)
        return (struct cause){.verdict = "communication"};
    return (struct cause){.verdict = "unknown"};
}

static struct cause explain_change(const struct course_job *job, const struct change *change)
{
    struct survey survey = {.rises = {ZEROED_ARRAY(double), ZEROED_ARRAY(double)}};

    survey_threads(job, change, &survey);

    struct cause cause = judge(job, change, &survey);
    g_array_unref(survey.rises[0]);
    g_array_unref(survey.rises[1]);
    return cause;
}

/* The thread's longest bout that lies mostly in the stall, and is long enough to explain it. */
static const struct pace_bout *bout_in(const struct pace *pace, const struct stall *stall)
{
    const struct pace_bout *found = NULL;
    double most_ns = EXPLAINED * (double)(stall->to_ns - stall->from_ns);

    for (guint i = 0; pace->bouts && i < pace->bouts->len; i++) {
        const struct pace_bout *bout = &g_array_index(pace->bouts, struct pace_bout, i);
        double whole_ns = (double)(bout->period.to_ns - bout->period.from_ns);
        double ns = (double)(MIN(bout->period.to_ns, stall->to_ns + stall->usual_ns) -
                             MAX(bout->period.from_ns, stall->from_ns - stall->usual_ns));

        if (ns > 0.75 * whole_ns && ns - (double)bout->preempted_ns > most_ns) {
            most_ns = ns - (double)bout->preempted_ns;
            found = bout;
        }
    }
    return found;
}

/* Returns in how many stalls the thread was busy on its own. */
static unsigned match_stalls(const struct pace *pace, const struct change *change,
                             struct cause *cause)
{
    unsigned count = 0, asleep = 0;
    int votes = 0;

    for (unsigned i = 0; i < change->stall_count; i++) {
        const struct pace_bout *bout = bout_in(pace, &change->stalls[i]);

        if (!bout)
            continue;
        count++;
        asleep += 2 * bout->blocked_ns > bout->period.to_ns - bout->period.from_ns ||
                  (bout->span && bout->span->activity > TRACE_WORKING);
        cause->span = bout->span;
        cause->call = bout->votes > votes ? bout->call : cause->call;
        votes = MAX(votes, bout->votes);
    }
    cause->pace = pace;
    cause->verdict = 2 * asleep > count ? "sleep" : "work";
    cause->call = 2 * asleep > count ? NULL : cause->call;
    cause->more_ns = change->after_ns - change->before_ns;
    return count;
}

static unsigned count_steppers(const struct course_job *job)
{
    unsigned count = 0;

    for (guint i = 0; i < job->paces->len * HISTORY_SPANS; i++) {
        const struct pace *pace = job->paces->pdata[i / HISTORY_SPANS];

        count += pace->spans[i % HISTORY_SPANS].name == job->span->name;
    }
    return count;
}

static struct cause explain_stalls(const struct course_job *job, const struct change *change)
{
    struct cause best = {.verdict = "unknown"};
    unsigned most = 0, sharers = 0;

    for (guint i = 0; i < job->paces->len; i++) {
        const struct pace *pace = job->paces->pdata[i];
        struct cause cause = {0};
        unsigned count = match_stalls(pace, change, &cause);

        if (2 * count < MIN(change->stall_count, PACE_BOUTS / 2) + 1)
            continue;
        sharers++;
        if (count + (cause.call ? SERIES_MAX_STALLS : 0) > most) {
            most = count + (cause.call ? SERIES_MAX_STALLS : 0);
            best = cause;
        }
    }
    best.sharers = sharers;
    if (best.pace && may_be_idle(job, &best))
        return (struct cause){.verdict = "idle"};
    if (best.pace && g_str_equal(best.verdict, "work") && change->is_by_count &&
        change->after_ns <
            change->before_ns *
                (2 * sharers > count_steppers(job) ? BY_DESIGN_FACTOR : BY_DESIGN_FACTOR / 2))
        return (struct cause){.verdict = "by_design"};
    return best;
}

static void put_change(json_t *row, const struct change *change, const struct cause *cause)
{
    static const char *const shapes[] = {"sudden", "drift", "stalls"};

    put_string(row, "shape", shapes[change->shape]);
    put_int(row, "at_ns", change->at_ns);
    put_if_known(row, "until_ns", !change->goes_on, change->until_ns);
    put_int(row, "before_ns", (trace_sum)change->before_ns);
    put_int(row, "after_ns", (trace_sum)change->after_ns);
    put_string(row, "cause", cause->verdict);
    if (change->shape == CHANGE_STALLS) {
        put_int(row, "every_steps", (trace_sum)(change->every_steps + 0.5));
        put_int(row, "every_ns", (trace_sum)change->every_ns);
    }
}

static void add_finding(const struct course_job *job, const struct change *change,
                        const struct cause *cause)
{
    json_t *figures = course_finding(
        job,
        (struct finding){"slowdown", (trace_sum)change->lost_ns * count_steppers(job),
                         .name = cause->span, .thread = cause->pace ? cause->pace->thread : NULL},
        (struct period){change->at_ns, change->until_ns});

    put_change(figures, change, cause);
    if (!cause->pace)
        return;
    put_int(figures, "more_ns", (trace_sum)cause->more_ns);
    put_int(figures, "others", cause->sharers - 1);
    if (cause->call)
        course_put_function(figures, cause->call);
    if (cause->call && cause->by_caller)
        put_name(figures, "caller", cause->call->caller->function->name);
}

void slowdowns_conclude(const struct course_job *job, json_t *rows)
{
    g_autoptr(GArray) changes = changes_find(&job->series);

    for (guint i = 0; i < changes->len; i++) {
        const struct change *change = &g_array_index(changes, struct change, i);
        struct cause cause = job->pacer->lost_ns > change->at_ns
                                 ? (struct cause){.verdict = "tracing"}
                             : change->shape == CHANGE_STALLS ? explain_stalls(job, change)
                                                              : explain_change(job, change);

        put_change(report_row(rows), change, &cause);
        if (cause.pace || g_strcmp0(cause.verdict, "communication") == 0)
            add_finding(job, change, &cause);
    }
}
