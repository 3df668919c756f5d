#include "analysis/hosts/hosts.h"

#include <string.h>

#include "analysis/hosts/host.h"

/* A window ends where the first host has read so many events ahead. */
enum { FEWEST_AHEAD = 1 << 10, MOST_AHEAD = 1 << 16, ALL_AHEAD = 1 << 19 };

/* What all workers know. A host is a collector's stream with those of its samplers. */
struct plan {
    const char *directory;
    struct report *whole;
    const struct host_analyses *analyses;
    struct trace_summary summary;
    uint32_t host_count;
    uint32_t *streams;       /* Host by host. */
    uint32_t *first_streams; /* By host, and one more: places in `streams`. */
    bool is_done;
    char *error;
};

/* Worker 0 sends it to all. */
struct greeting {
    int64_t start_realtime_ns;
    uint32_t stream_count, host_count;
};

/* It is sent with an error, or an empty text. */
struct status {
    int64_t read_ns; /* Its hosts have read all events up to here. */
};

struct worker_state {
    struct plan *plan;
    struct post post;
    uint32_t *worker_of;
    struct host *hosts;
    void **states;
    uint32_t first_host, host_count;
    int64_t read_ns, loss_ns;
    char own_error[TRACE_ERROR_SIZE], error[TRACE_ERROR_SIZE]; /* The second is the crew's first. */
};

static struct trace_reader *reader_of(const struct plan *plan)
{
    return replay_reader(plan->whole->replay);
}

static void find_hosts(struct plan *plan)
{
    trace_summarize(reader_of(plan), &plan->summary);

    const uint32_t count = plan->summary.stream_count;
    uint32_t *next = g_new0(uint32_t, count); /* By leader: a size, then a place. */
    plan->streams = g_new(uint32_t, count);
    plan->first_streams = g_new0(uint32_t, count + 1);
    for (uint32_t i = 0; i < count; i++)
        next[trace_leader_of(reader_of(plan), i)]++;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t size = next[i];

        next[i] = plan->first_streams[plan->host_count];
        if (size)
            plan->first_streams[++plan->host_count] = next[i] + size;
    }
    for (uint32_t i = 0; i < count; i++)
        plan->streams[next[trace_leader_of(reader_of(plan), i)]++] = i;
    g_free(next);
}

/* Whether a measurement is open depends on all hosts at once. Only a replay knows a cut's gaps. */
static bool needs_one_replay(const struct plan *plan)
{
    const struct selection *selection = plan->whole->options->replay.selection;
    struct trace_summary summary;

    trace_summarize(replay_reader(plan->whole->replay), &summary);
    return plan->host_count == 1 || (selection && selection->measured) || summary.excerpt.has_gaps;
}

/* ---- Setting out ---- */

static __attribute__((format(printf, 2, 3))) void fail(struct worker_state *worker,
                                                       const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *reason = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (*worker->own_error)
        return;
    if (worker->plan->whole->options->crew)
        trace_fail(worker->own_error, "rank %u on %s: %s", worker->post.mail.crew->index,
                   g_get_host_name(), reason);
    else
        trace_fail(worker->own_error, "%s", reason);
}

static struct greeting greeting_of(const struct plan *plan)
{
    return (struct greeting){plan->summary.start_realtime_ns, plan->summary.stream_count,
                             plan->host_count};
}

/* Gives each worker a run of hosts with about the same number of bytes. Only one worker does it,
 * since a live trace has another size for each. */
static void greet(struct worker_state *worker)
{
    const struct plan *plan = worker->plan;
    const struct greeting greeting = greeting_of(plan);
    const unsigned workers = worker->post.mail.crew->count;
    g_autoptr(GString) body = g_string_new_len((const char *)&greeting, sizeof(greeting));
    const double all = (double)plan->summary.bytes + plan->host_count;
    double before = 0;

    for (uint32_t host = 0; host < plan->host_count; host++) {
        double bytes = 1;

        for (uint32_t i = plan->first_streams[host]; i < plan->first_streams[host + 1]; i++)
            bytes += (double)trace_stream_at(reader_of(plan), plan->streams[i])->bytes;

        const uint64_t chosen =
            plan->host_count <= workers
                ? host
                : MIN((uint64_t)((before + bytes / 2) / all * workers), workers - 1);
        g_string_append_len(body, (const char *)&chosen, sizeof(chosen));
        before += bytes;
    }
    mail_send(&worker->post.mail, MAIL_EVERYONE, LETTER_GREETING, body->str, body->len, NULL);
}

static void take_greeting(struct worker_state *worker, const struct greeting *greeting)
{
    const struct greeting own = greeting_of(worker->plan);
    const uint64_t *chosen = (const void *)(greeting + 1);
    const unsigned self = worker->post.mail.crew->index;

    if (memcmp(&own, greeting, sizeof(own)) != 0) {
        fail(worker, "%s is not the trace that rank 0 has read; all ranks must see the same files",
             worker->plan->directory);
        return;
    }
    worker->post.mail.worker_of = worker->worker_of = g_new(uint32_t, own.host_count);
    for (uint32_t host = 0; host < own.host_count; host++) {
        worker->worker_of[host] = (uint32_t)chosen[host];
        worker->first_host += chosen[host] < self;
        worker->host_count += chosen[host] == self;
    }
}

static void on_problem(void *context, enum trace_problem problem, const char *message)
{
    g_ptr_array_add(((struct host *)context)->problems,
                    g_strdup_printf("%c%s", 'a' + problem, message));
}

static void open_host(struct worker_state *worker, uint32_t own)
{
    const struct plan *plan = worker->plan;
    struct host *host = &worker->hosts[own];
    const uint32_t *first = &plan->first_streams[worker->first_host + own];
    char error[TRACE_ERROR_SIZE];

    *host = (struct host){worker->first_host + own, &worker->post, .options = *plan->whole->options,
                          .problems = g_ptr_array_new_with_free_func(g_free)};
    host->options.replay.on_progress = NULL;
    host->options.replay.cancel = NULL;
    host->options.replay.on_problem = on_problem;
    host->options.replay.context = host;
    host->options.replay.subset = (struct trace_subset){
        reader_of(plan), &plan->summary, plan->streams + first[0], first[1] - first[0],
        own ? replay_reader(worker->hosts[0].report.replay) : NULL};
    if (!report_open(&host->report, plan->directory, &host->options, error)) {
        fail(worker, "%s", error);
        return;
    }
    host->report.has_sampler = plan->whole->has_sampler;
    worker->states[own] = plan->analyses->start(plan->analyses->whole_state, &host->report);
    host_start(host);
}

static void close_host(struct host *host)
{
    if (host->problems)
        report_close(&host->report);
    g_clear_pointer(&host->problems, g_ptr_array_unref);
}

/* ---- Merging ---- */

static void carry_problems(struct partial *partial, const GPtrArray *problems,
                           const struct replay_options *options)
{
    for (guint i = 0, count = partial_number(partial, problems ? problems->len : 0); i < count;
         i++) {
        const char *text = partial_text(partial, problems ? problems->pdata[i] : NULL);

        if (options && options->on_problem)
            options->on_problem(options->context, text[0] - 'a', text + 1);
    }
}

static void pack_host(struct worker_state *worker, uint32_t own, GString *box)
{
    struct host *host = &worker->hosts[own];
    struct partial partial;

    partial_start_packing(&partial, host->report.replay, box);
    carry_problems(&partial, host->problems, NULL);
    worker->plan->analyses->merge(worker->states[own], &partial);
    partial_end(&partial);
    close_host(host);
}

static void merge_host(const struct plan *plan, const void *bytes)
{
    struct partial partial;

    partial_start_merging(&partial, plan->whole->replay, bytes);
    carry_problems(&partial, NULL, &plan->whole->options->replay);
    plan->analyses->merge(plan->analyses->whole_state, &partial);
    partial_end(&partial);
}

/* The first worker's own hosts come first, so it need not keep them packed. */
static void merge_own_hosts(struct worker_state *worker)
{
    g_autoptr(GString) box = g_string_new(NULL);

    for (uint32_t i = 0; i < worker->host_count; i++) {
        pack_host(worker, i, g_string_truncate(box, 0));
        merge_host(worker->plan, box->str);
    }
}

static void send_hosts(struct worker_state *worker)
{
    for (uint32_t i = 0; i < worker->host_count; i++) {
        size_t start;
        GString *box = mail_open(&worker->post.mail, LETTER_PARTIAL, &start);

        pack_host(worker, i, box);
        mail_seal(box, start);
    }
}

/* ---- Windows ---- */

static void take_status(struct worker_state *worker, const struct status *status)
{
    worker->read_ns = MIN(worker->read_ns, status->read_ns);
    if (!*worker->error)
        g_strlcpy(worker->error, TEXT_AFTER(status), sizeof(worker->error));
}

static void take_hosts_letter(struct host *host, const struct letter *letter)
{
    if (letter->kind == LETTER_END)
        ends_receive(host, letter_body(letter));
    else if (letter->kind == LETTER_LATEST)
        arrivals_receive(host, letter_body(letter));
    else if (letter->kind == LETTER_CLAIM)
        claims_receive(host, letter_body(letter));
    else
        g_ptr_array_add(host->letters, (void *)letter);
}

static void take_letter(void *context, const struct letter *letter)
{
    struct worker_state *worker = context;
    const void *body = letter_body(letter);

    if (letter->kind == LETTER_GREETING)
        take_greeting(worker, body);
    else if (letter->kind == LETTER_STATUS)
        take_status(worker, body);
    else if (letter->kind == LETTER_ADDRESS)
        ends_take_address(&worker->post, body);
    else if (letter->kind == LETTER_LOSS)
        worker->loss_ns = MIN(worker->loss_ns, *(const int64_t *)body);
    else if (letter->kind == LETTER_PARTIAL)
        merge_host(worker->plan, body);
    else
        take_hosts_letter(&worker->hosts[letter->to - worker->first_host], letter);
}

static void deliver(struct worker_state *worker)
{
    mail_deliver(&worker->post.mail, take_letter, worker);
}

/* A delivery in which all learn how far all have read. Returns false if any has failed. */
static bool agree(struct worker_state *worker, int64_t read_ns)
{
    const atomic_bool *cancel = worker->plan->whole->options->replay.cancel;

    /* Relaxed: the flag carries no data. */
    if (cancel && atomic_load_explicit(cancel, memory_order_relaxed))
        fail(worker, "cancelled");
    MAIL_SEND(&worker->post.mail, MAIL_EVERYONE, LETTER_STATUS, &(struct status){read_ns},
              worker->own_error);
    worker->read_ns = INT64_MAX;
    deliver(worker);
    return !*worker->error;
}

/* Returns up to when it has read all of the host's events. */
static int64_t read_ahead(const struct plan *plan, struct host *host)
{
    const uint64_t before = host->ahead ? host->ahead->end : 0;
    uint64_t limit = MOST_AHEAD;

    while (limit > FEWEST_AHEAD && limit * plan->host_count > ALL_AHEAD)
        limit /= 2;

    const struct replay_ahead *ahead = host->ahead = replay_read_ahead(host->report.replay, limit);
    if (ahead->end > before)
        ends_announce(host);
    return ahead->is_all ? INT64_MAX : MIN(ahead_at(ahead, ahead->end - 1)->time_ns, INT64_MAX - 1);
}

static void tell_progress(const struct worker_state *worker)
{
    const struct plan *plan = worker->plan;
    const struct replay_options *options = &plan->whole->options->replay;

    if (options->on_progress && worker->post.mail.crew->index == 0)
        options->on_progress(options->context,
                             replay_fraction_at(plan->whole->replay, &plan->summary,
                                                MIN(worker->read_ns, plan->summary.end_ns)));
}

/* Returns how far its hosts have read for the next. */
static int64_t replay_window(struct worker_state *worker)
{
    struct host *const end = worker->hosts + worker->host_count;
    int64_t read_ns = INT64_MAX;

    for (struct host *host = worker->hosts; host < end; host++)
        host_tell(host, worker->read_ns);
    worker->post.has_new_addresses = false;
    worker->loss_ns = INT64_MAX;
    deliver(worker);
    for (struct host *host = worker->hosts; host < end; host++)
        host_answer(host);
    deliver(worker);
    for (struct host *host = worker->hosts; host < end; host++) {
        host_replay(host, worker->loss_ns);
        if (worker->read_ns == INT64_MAX)
            replay_run(host->report.replay);

        /* At once, while its ring is in the cache. */
        const int64_t host_ns = read_ahead(worker->plan, host);
        read_ns = MIN(read_ns, host_ns);
    }
    claims_flush(&worker->post);
    return read_ns;
}

static bool replay_hosts(struct worker_state *worker)
{
    worker->hosts = g_new0(struct host, worker->host_count + 1);
    worker->states = g_new0(void *, worker->host_count + 1);
    for (uint32_t i = 0; i < worker->host_count && !*worker->own_error; i++)
        open_host(worker, i);

    int64_t read_ns = INT64_MAX;
    for (uint32_t i = 0; i < worker->host_count && !*worker->own_error; i++) {
        const int64_t host_ns = read_ahead(worker->plan, &worker->hosts[i]);

        read_ns = MIN(read_ns, host_ns);
    }
    for (bool is_over = false;;) {
        if (!agree(worker, read_ns))
            return false;
        claims_hand_out(&worker->post, worker->hosts);
        for (uint32_t i = 0; worker->plan->whole->blame && i < worker->host_count; i++)
            claims_settle(&worker->hosts[i]);
        if (is_over)
            break;
        is_over = worker->read_ns == INT64_MAX;
        tell_progress(worker);
        read_ns = replay_window(worker);
    }
    (worker->post.mail.crew->index == 0 ? merge_own_hosts : send_hosts)(worker);
    deliver(worker);
    if (worker->post.mail.crew->index == 0)
        replay_end_merging(worker->plan->whole->replay);
    return true;
}

static bool replay_as_one(struct worker_state *worker)
{
    if (worker->post.mail.crew->index == 0 &&
        replay_run(worker->plan->whole->replay) != REPLAY_DONE)
        fail(worker, "cancelled");
    return agree(worker, 0);
}

static void work(struct crew *crew, void *context)
{
    struct plan *plan = context;
    struct worker_state worker = {plan, .post.host_count = plan->host_count};

    mail_init(&worker.post.mail, crew);
    ends_init_addresses(&worker.post);
    claims_init(&worker.post);
    if (plan->analyses)
        worker.post.whole = reader_of(plan);
    else
        fail(&worker, "%s", plan->error);
    if (crew->index == 0 && plan->analyses)
        greet(&worker);

    /* The second round is for those that find fault with the greeting. */
    const bool is_greeted = agree(&worker, 0);
    const bool is_done = is_greeted && agree(&worker, 0) &&
                         (needs_one_replay(plan) ? replay_as_one : replay_hosts)(&worker);
    for (uint32_t i = 0; worker.hosts && i < worker.host_count; i++)
        close_host(&worker.hosts[i]);
    mail_clear(&worker.post.mail);
    if (crew->index == 0 || plan->whole->options->crew) {
        plan->is_done = is_done;
        g_strlcpy(plan->error, worker.error, TRACE_ERROR_SIZE);
    }
    claims_clear(&worker.post);
    records_clear(&worker.post.addresses);
    g_free(worker.worker_of);
    g_free(worker.hosts);
    g_free(worker.states);
}

bool hosts_replay(const char *directory, struct report *whole, const struct host_analyses *analyses,
                  char error[TRACE_ERROR_SIZE])
{
    const struct report_options *options = whole->options;
    struct plan plan = {directory, whole, analyses, .error = error};

    if (analyses)
        find_hosts(&plan);
    if (options->crew)
        work(options->crew, &plan);
    else if (analyses && needs_one_replay(&plan))
        crew_of_threads(1, work, &plan);
    else if (analyses)
        crew_of_threads(MIN(options->jobs ?: g_get_num_processors(), plan.host_count), work, &plan);
    g_free(plan.streams);
    g_free(plan.first_streams);
    return plan.is_done;
}
