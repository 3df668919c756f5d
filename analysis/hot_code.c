#include "analysis/hot_code.h"

#include <string.h>

#include "analysis/system_code.h"

#define NOISE_SIGMAS 2
#define MOSTLY 0.7

/* report->work has the samples that fell in work, by call. */

static const struct trace_call *compiled_frame(const struct trace_call *call)
{
    while (call->kind == TRACE_FRAME_INLINED && call->caller)
        call = call->caller;
    return call;
}

bool is_without_symbol(const char *function)
{
    const char *offset = g_strrstr(function, "+0x");

    return offset && offset[3] && !offset[3 + strspn(offset + 3, "0123456789abcdef")];
}

static void on_sample(void *context, struct replay_thread *thread, const struct trace_event *event)
{
    struct report *report = context;
    const struct trace_call *call = trace_call_at(replay_reader(report->replay), event->args[0].u);

    if (thread->activity == TRACE_WORKING && call->kind != TRACE_FRAME_UNKNOWN) {
        struct cell *stack = cells_get(&report->work, cells_key_of_index(0, call->index));

        stack->count++;
        stack->total += replay_sample_ns(event->args);
    }
}

static void *start(struct report *report)
{
    report_own(report, &report->work, (GDestroyNotify)cells_clear);
    replay_add(report->replay, &(struct replay_consumer){.context = report,
                                                         .types = REPLAY_BIT(TRACE_SAMPLE),
                                                         .event = on_sample});
    return NULL;
}

/* ---- Choosing a function ---- */

struct score {
    const struct trace_function *function;
    trace_sum own_ns, others_ns;
    const struct cell *last_stack; /* Under recursion, a stack counts once. */
};

static trace_sum lead_of(const struct score *score)
{
    return score ? score->own_ns - score->others_ns : 0;
}

static GHashTable *new_scores(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

static void add_score(GHashTable *scores, const struct trace_function *function,
                      const struct cell *stack)
{
    struct score *score = g_hash_table_lookup(scores, function);

    if (!score)
        g_hash_table_insert(scores, (void *)function, score = g_new0(struct score, 1));
    if (score->last_stack != stack)
        *score = (struct score){function, score->own_ns + stack->total,
                                score->others_ns + stack->self, stack};
}

/* Among the compiled functions, or among those that were inlined into `within`. */
static struct score find_winner(const struct report *report, const struct cells *stacks,
                                const struct trace_function *within)
{
    g_autoptr(GHashTable) scores = new_scores();
    struct score best = {0};
    GHashTableIter all;
    void *pointer;

    for (const struct cell *stack = NULL; (stack = cells_next(stacks, stack));) {
        const struct trace_call *call = call_of_cell(report, stack),
                                *compiled = compiled_frame(call);

        if (!within || compiled->function == within)
            add_score(scores, (within ? call : compiled)->function, stack);
    }
    for (g_hash_table_iter_init(&all, scores); g_hash_table_iter_next(&all, NULL, &pointer);) {
        const struct score *score = pointer;

        if (lead_of(score) > lead_of(&best) || (best.function && lead_of(score) == lead_of(&best) &&
                                                score->function->index < best.function->index))
            best = *score;
    }
    return best;
}

/* Scores the callers of a compiled function, and itself. Returns its heaviest stack. */
static const struct trace_call *score_callers(const struct report *report,
                                              const struct cells *stacks,
                                              const struct trace_function *callee,
                                              GHashTable *scores)
{
    const struct cell *heaviest = NULL;

    for (const struct cell *stack = NULL; (stack = cells_next(stacks, stack));) {
        const struct trace_call *call = compiled_frame(call_of_cell(report, stack));

        if (call->function != callee)
            continue;
        if (!heaviest || stack->total - stack->self > heaviest->total - heaviest->self)
            heaviest = stack;
        for (; call; call = call->caller)
            add_score(scores, call->function, stack);
    }
    return heaviest ? compiled_frame(call_of_cell(report, heaviest)) : NULL;
}

/* A function that is called from many places, or is the system's, says less than the caller that
 * has most of the excess. Returns that caller's score, or an empty one. */
static struct score find_telling_caller(const struct report *report, const struct cells *stacks,
                                        const struct score *callee)
{
    g_autoptr(GHashTable) here = new_scores();
    g_autoptr(GHashTable) anywhere = new_scores();
    const struct trace_call *call = score_callers(report, stacks, callee->function, here);
    bool is_in_system = is_of_system(callee->function);
    const bool needs_caller = is_in_system;

    score_callers(report, &report->work, callee->function, anywhere);

    const double all_ns = (double)lead_of(g_hash_table_lookup(anywhere, callee->function));
    while (call && (call = call->caller) && call->kind <= TRACE_FRAME_INLINED) {
        const struct score *score = g_hash_table_lookup(here, call->function);
        const char *name = call->function->name->text;

        if (is_of_system(call->function) && is_in_system)
            continue;
        is_in_system = false;
        if (is_of_system(call->function) || (g_str_equal(name, "main") && !needs_caller) ||
            (double)lead_of(score) < MOSTLY * (double)lead_of(callee))
            break;
        if (!is_without_symbol(name) && !strstr(name, "omp_outlined") &&
            (needs_caller ||
             (double)lead_of(g_hash_table_lookup(anywhere, call->function)) < MOSTLY * all_ns))
            return *score;
    }
    return (struct score){0};
}

/* An inlined function is named if it makes up most of the function that it went into. */
static struct code code_of(const struct report *report, const struct cells *stacks,
                           struct score score, double scale)
{
    const struct score inner = find_winner(report, stacks, score.function);
    struct code code = {0};

    if (inner.function && inner.function != score.function &&
        2 * lead_of(&inner) > lead_of(&score)) {
        code.inlined_into = score.function;
        score = inner;
    }
    code.function = score.function;
    code.own_ns = scale * (double)score.own_ns;
    code.others_ns = scale * (double)score.others_ns;
    return code;
}

static double sample_ns(const struct report *report)
{
    const struct cell *stack = cells_next(&report->work, NULL);

    return stack ? ratio((double)stack->total, (double)stack->count) : 0;
}

struct code hot_code_choose(struct report *report, const struct cells *stacks, double scale)
{
    const struct score winner = find_winner(report, stacks, NULL);

    if (!winner.function)
        return (struct code){0};

    const struct score caller = find_telling_caller(report, stacks, &winner);
    struct code code = caller.function
                           ? (struct code){caller.function, .callee = winner.function,
                                           .own_ns = scale * (double)caller.own_ns,
                                           .others_ns = scale * (double)caller.others_ns}
                           : code_of(report, stacks, winner, scale);

    code.is_certain = code.own_ns - code.others_ns >
                      NOISE_SIGMAS * sqrt((code.own_ns + code.others_ns) * sample_ns(report));
    return code;
}

bool hot_code_is_shared(const struct report *report, const struct cells *stacks)
{
    g_autoptr(GHashTable) scores = new_scores();
    trace_sum shared_ns = 0, others_ns = 0;

    for (const struct cell *stack = NULL; (stack = cells_next(stacks, stack));)
        add_score(scores, call_of_cell(report, stack)->function, stack);
    for (const struct cell *stack = NULL; (stack = cells_next(stacks, stack));) {
        const struct score *score =
            g_hash_table_lookup(scores, call_of_cell(report, stack)->function);

        shared_ns += score->own_ns > 0 ? stack->self : 0;
        others_ns += stack->self;
    }
    return 2 * shared_ns > others_ns;
}

/* For code without a symbol: the nearest caller that has one, on most of its stacks. */
static void put_named_caller(struct report *report, json_t *figures,
                             const struct trace_function *function)
{
    g_autoptr(GHashTable) scores = new_scores();
    const struct trace_call *call = score_callers(report, &report->work, function, scores);
    const trace_sum all_ns = lead_of(g_hash_table_lookup(scores, function));

    while (call && is_without_symbol(call->function->name->text))
        call = call->caller;
    if (call && call->kind <= TRACE_FRAME_INLINED &&
        (!is_of_system(call->function) || is_of_system(function)) &&
        2 * lead_of(g_hash_table_lookup(scores, call->function)) > all_ns)
        put_name(figures, "named_caller", call->function->name);
}

void hot_code_put(struct report *report, json_t *figures, const struct code *code)
{
    put_name(figures, "function", code->function->name);
    put_string(figures, "object", code->function->object);
    put_int(figures, "function_ns", (trace_sum)code->own_ns);
    put_int(figures, "others_function_ns", (trace_sum)code->others_ns);
    put_int(figures, "samples", MAX(llround(ratio(code->own_ns, sample_ns(report))), 1));
    put_flag(figures, "may_be_chance", !code->is_certain);
    if (code->inlined_into)
        put_name(figures, "inlined_into", code->inlined_into->name);
    if (code->callee)
        put_name(figures, "callee", code->callee->name);
    if (is_without_symbol(code->function->name->text))
        put_named_caller(report, figures, code->function);
}

/* ---- The hot spot ---- */

static void find_hot_function(struct report *report)
{
    const struct score hottest = find_winner(report, &report->work, NULL);
    trace_sum work_ns = 0;

    if (!hottest.function)
        return;
    for (const struct cell *stack = NULL; (stack = cells_next(&report->work, stack));)
        work_ns += stack->total;

    const struct code code = code_of(report, &report->work, hottest, 1);
    json_t *figures = report_finding(report, &(struct finding){.kind = "hot_spot"});
    hot_code_put(report, figures, &code);
    json_object_set(figures, "name", json_object_get(figures, "function"));
    put_real(figures, "work_share", ratio(code.own_ns, (double)work_ns));
    report->has_hot_function = true;
}

/* Whether the workers were off their cores for a time that cannot be placed in any span. */
static bool has_unplaced_waits(const struct report *report)
{
    for (guint i = 0; i < report->workers->len; i++) {
        if (replay_cpu_use(worker_at(report, i)).has_switches)
            return false;
    }
    return 10 * (report->unmarked_wait_ns + report->activity_ns[ACCOUNT_PREEMPTED]) >
           report->activity_ns[TRACE_WORKING];
}

static void find_hot_span(struct report *report)
{
    const struct trace_name *hottest = NULL;
    trace_sum hottest_ns = 0, outside_ns = report->activity_ns[TRACE_WORKING];

    for (const struct cell *cell = NULL; (cell = cells_next(&report->spans, cell));) {
        const struct off_core *off =
            ELEMENT(report->off_core, struct off_core, cell_name_index(cell));
        const trace_sum ns = cell->self - off->preempted_ns - off->blocked_ns;

        if (name_of_cell(report, cell)->activity > TRACE_WORKING || ns <= 0)
            continue;
        outside_ns = MAX(outside_ns - ns, 0);
        if (ns > hottest_ns) {
            hottest = name_of_cell(report, cell);
            hottest_ns = ns;
        }
    }
    put_int(json_object_get(report->root, "trace"), "outside_spans_ns", outside_ns);
    if (!hottest || report->has_hot_function)
        return;

    json_t *figures = report_finding(report, &(struct finding){"hot_spot", .name = hottest});
    put_flag(figures, "may_wait", has_unplaced_waits(report));
    put_int(figures, "outside_ns", outside_ns);
    put_int(figures, "self_ns", hottest_ns);
    put_real(figures, "self_share",
             ratio((double)hottest_ns, (double)MAX(report->worker_ns, hottest_ns)));
}

static void conclude(void *state, struct report *report)
{
    (void)state;
    find_hot_function(report);
    find_hot_span(report);
}

static void merge(void *state, struct report *report, struct partial *partial)
{
    (void)state;
    merge_cells_by_call(partial, &report->work);
}

const struct analysis hot_code_analysis = {start, conclude, merge};
