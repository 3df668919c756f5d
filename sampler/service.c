#include "sampler/service.h"

#include <errno.h>
#include <glib.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sampler/clock.h"
#include "sampler/layout.h"
#include "sampler/programs.h"
#include "sampler/recording.h"
#include "shm-layout/namespaces.h"
#include "shm-layout/rules.h"

enum { LOOK_FOR_ATTACHED_MS = 25, TEND_EVERY_MS = 200 };

static struct {
    const struct sampler_orders *orders;
    struct shm_segment segment;
    struct shm_sampler *shared;
    struct recording *recording;
    struct sampler *sampler;
    struct programs programs;
    uint64_t earlier_samples, earlier_lost; /* Of the samplers before this one. */
    uint64_t tended_at;
    char obstacle[SAMPLER_ERROR_SIZE]; /* To perf events; empty if there is none. */
    bool is_paused, is_mute, has_refused;
} service;

void service_say(const char *text)
{
    g_autofree char *line = g_strdup(text);

    trace_blank_controls(line);
    fprintf(stderr, "corering-sampler: %s\n", line);
}

/* The cause is usually the same for all programs, so once is enough. */
static void on_refusal(const char *text)
{
    if (!service.has_refused)
        recording_notice(service.recording, text);
    service.has_refused = true;
}

/* After a deletion: beside the collector's stream, if that has a folder. Otherwise the writer makes
 * the same substitute as the collector's will. */
static int find_collector(void *context)
{
    const struct shm_header *header = service.segment.header;
    g_autofree char *directory = g_strndup(header->directory, PATH_MAX - 1);
    const int place = place_open(directory);
    const bool is_there = place >= 0 && place_inode(place) == header->folder_inode &&
                          place_is_in(place, directory) &&
                          place_segment_id(place) == service.segment.id;

    (void)context;
    if (place >= 0)
        close(place);
    return is_there ? place_make(directory, SAMPLER_SUFFIX, (char[TRACE_ERROR_SIZE]){0}) : -1;
}

/* Falls back to /proc where perf events are forbidden. */
static bool open_sampler(void)
{
    const struct sampling_settings *asked = &service.orders->sampling;
    const struct sink *sink = recording_sink(service.recording);
    struct sampler_settings settings = SAMPLER_DEFAULTS;
    char error[SAMPLER_ERROR_SIZE] = SAMPLER_KILLED_BY_FILTER;

    settings.hertz = asked->hertz;
    settings.stack_size = MIN(asked->stack_size, LAYOUT_MAX_STACK_SIZE);
    settings.switches = asked->switches;
    if (!service.orders->perf_is_fatal &&
        sampler_open(&service.sampler, &settings, sink, error) == 0)
        return true;
    strcpy(service.obstacle, error);
    settings.polls = true;
    if (sampler_open(&service.sampler, &settings, sink, error) != 0) {
        service_say(error);
        return false;
    }
    g_autofree char *text = g_strconcat(SAMPLER_WITHOUT_STACKS, service.obstacle, NULL);
    recording_notice(service.recording, text);
    return true;
}

/* `corering run` says this itself, once for all the hosts of its job. */
static void say_if_new(const char *text)
{
    if (!(service.shared->wishes & SHM_SAMPLE_ASKED) ||
        !g_str_has_prefix(text, SAMPLER_WITHOUT_STACKS))
        service_say(text);
}

static void follow_pause(void)
{
    service.is_paused = shm_is_paused(&service.segment);
    sampler_pause(service.sampler, service.is_paused);
}

static void publish(void)
{
    const struct recording_totals totals = recording_totals(service.recording);

    service.shared->samples = service.earlier_samples + totals.samples;
    service.shared->lost = service.earlier_lost + totals.lost;
    service.shared->has_programs = !sampler_is_idle(service.sampler);
}

static int add_asked(struct shm_request *request, enum sampler_target target)
{
    _Static_assert(sizeof request->text >= SAMPLER_ERROR_SIZE, "an error fits the answer");
    if (*service.obstacle && SHM_ONCE(request->needs_stacks)) {
        strcpy(request->text, service.obstacle);
        return -EACCES;
    }
    recording_expect(service.recording, request->pid, request->job);
    const int status = programs_add_asked(&service.programs, request, target, request->text);
    if (status)
        return status;
    /* Otherwise that exec goes unseen. */
    if (target == SAMPLER_AT_EXEC && !*service.obstacle && !service.is_paused)
        recording_await_exec(service.recording, request->pid);
    strcpy(request->text, service.obstacle);
    return 0;
}

static int carry_out(struct shm_request *request)
{
    const uint32_t command = SHM_ONCE(request->command);

    if (command == SHM_SAMPLE_AT_EXEC || command == SHM_SAMPLE_TREE)
        return add_asked(request, command == SHM_SAMPLE_TREE ? SAMPLER_TREE : SAMPLER_AT_EXEC);
    sampler_catch_up(service.sampler);
    programs_remember(&service.programs);
    const int error = recording_save(service.recording, command == SHM_ROTATE);
    return error == WRITER_AT_RESERVE ? -SHM_AT_RESERVE : -error;
}

/* Returns whether there was a request. */
static bool answer(void)
{
    struct shm_request *request = &service.shared->request;
    /* [request] Pairs with request_ask() in cli/request.c. */
    const uint32_t asked = atomic_load(&request->asked);

    if (asked == atomic_load(&request->answered))
        return false;
    follow_pause();
    request->result = carry_out(request);
    publish();
    /* [request] Pairs with request_ask() in cli/request.c. */
    atomic_store(&request->answered, asked);
    shm_futex_wake(&request->answered, INT_MAX);
    return true;
}

/* Whoever reads the job's stderr would otherwise wait for us. */
static void go_mute(void)
{
    service.is_mute = freopen("/dev/null", "w", stderr);
}

/* While a `corering run` is left, it will start another collector. */
static bool is_abandoned(void)
{
    return !shm_is_locked_by_others(service.orders->segment, SHM_LOCK_COLLECTOR) &&
           !shm_is_locked_by_others(service.orders->segment, SHM_LOCK_LEASE);
}

/* Anyone who can write to the segment can shrink it. Zeros then take the place of its pages. */
static bool is_truncated(void)
{
    const struct shm_segment *segment = &service.segment;

    return (uint64_t)lseek(service.orders->segment, 0, SEEK_END) < segment->size &&
           mmap(segment->header, segment->size, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0) != MAP_FAILED;
}

static void tend(uint64_t now)
{
    service.tended_at = now;
    programs_remember(&service.programs);
    service.shared->sampler_claim =
        recording_share(service.recording, service.shared->collector_claim);
    if (service.segment.header->lingering && !service.is_mute)
        go_mute();
}

static void serve(void)
{
    const bool takes_attached = service.orders->sampling.enabled;
    const uint64_t longest_sleep_ns = takes_attached ? LOOK_FOR_ATTACHED_MS * MILLISECOND : SECOND;

    for (uint64_t step_at = 0; !is_truncated();) {
        /* [sampler] Pairs with shm_wake_sampler(). */
        const uint32_t rung = atomic_load(&service.shared->doorbell);
        const uint64_t now = clock_read(CLOCK_MONOTONIC);

        if (service.shared->must_stop || is_abandoned())
            return;
        follow_pause();
        const bool has_found = takes_attached && programs_add_attached(&service.programs);
        if (answer() || has_found || now >= step_at) {
            step_at = now + (uint64_t)sampler_step(service.sampler) * MILLISECOND;
            recording_tend(service.recording);
            publish();
        }
        if (has_found || now - service.tended_at >= TEND_EVERY_MS * MILLISECOND)
            tend(now);

        step_at = MIN(step_at, now + service.orders->output.flush_interval_ns);
        shm_futex_wait(&service.shared->doorbell, rung, MIN(step_at - now, longest_sleep_ns));
    }
}

static void sum_up(void)
{
    const struct recording_totals totals = recording_totals(service.recording);
    const uint64_t lost = service.earlier_lost + totals.lost;
    g_autofree char *text =
        g_strdup_printf("%" PRIu64 " samples, %" PRIu64 " lost, %" PRIu64 " bytes",
                        service.earlier_samples + totals.samples, lost, totals.bytes);

    service_say(text);
    if (lost)
        service_say("unless the disk was full, the sampler fell behind: lower sampling.hertz or "
                    "sampling.stack_size, or set sampling.switches to false");
}

/* Returns whether the stream is whole. */
static bool sample(void)
{
    const struct sampler_orders *orders = service.orders;

    if (!open_sampler())
        return false;
    service.programs.sampler = service.sampler;
    service.programs.segment = &service.segment;
    service.programs.segment_fd = orders->segment;
    service.programs.on_refusal = on_refusal;
    service.programs.pid_namespace = shm_pid_namespace();
    service.shared->pid = getpid();
    service.shared->has_stacks = !*service.obstacle;
    if (service.shared->starts++)
        recording_notice(service.recording,
                         "the last sampler was killed, so a moment's samples are missing");
    follow_pause();
    programs_take_up(&service.programs);
    serve();
    sampler_stop(service.sampler);
    return true;
}

int service_run(const struct sampler_orders *orders)
{
    char error[TRACE_ERROR_SIZE] = "cannot map the session's segment";

    service.orders = orders;
    if (shm_segment_map(&service.segment, orders->segment) == 0) {
        service.shared = &service.segment.header->sampler;
        service.earlier_samples = service.shared->samples;
        service.earlier_lost = service.shared->lost;
        service.recording = recording_open(orders, say_if_new, find_collector, error);
    }
    if (!service.recording) {
        service_say(error);
        return EXIT_FAILURE;
    }
    const bool has_sampled = sample(), is_written = recording_finish(service.recording);
    sum_up();
    recording_free(service.recording);
    service.shared->samples = service.shared->lost = 0;
    service.shared->starts = service.shared->has_programs = 0;
    /* The collector can close its own stream while we give back our memory. */
    shm_lock(orders->segment, SHM_LOCK_SAMPLER, F_UNLCK);
    sampler_free(service.sampler);
    return has_sampled && is_written ? EXIT_SUCCESS : EXIT_FAILURE;
}
