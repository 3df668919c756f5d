#include "collectord/segment/session.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collectord/say.h"
#include "collectord/segment/allocate.h"
#include "collectord/segment/clock.h"
#include "collectord/segment/filters.h"
#include "libtrace/format/folder.h"
#include "shm-layout/address.h"
#include "shm-layout/clock.h"
#include "shm-layout/common_ring.h"
#include "shm-layout/mirrors.h"
#include "shm-layout/table.h"

/* A collector that has just been killed takes a moment to let go. */
enum { LOCK_TRIES = 100, LOCK_NAP_NS = 5000000, MAX_REPLACEMENTS = 5 };

static struct session *volatile guarded;

/* Anyone who can write to the segment can shrink it. From then on we read zeros. */
static void on_bus_error(int number, siginfo_t *signal_info, void *context)
{
    struct session *session = guarded;
    char *base = session ? (char *)session->segment.header : NULL, *address = signal_info->si_addr;

    (void)context;
    if (!base || address < base || address >= base + session->segment.size ||
        mmap(base, session->segment.size, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0) == MAP_FAILED)
        signal(number, SIG_DFL);
    else
        session->damage = "it was truncated";
}

static void unlink_segment(struct session *session)
{
    char path[SHM_PATH_SIZE];

    shm_segment_path(session->name, path);
    keeper_stop(&session->keeper);
    if (shm_path_leads_to(path, session->fd))
        unlink(path);
}

static enum session_hold lock_file(struct session *session, const char *path)
{
    for (int tries = 0; tries < LOCK_TRIES; tries++) {
        session->fd = shm_segment_open(session->name, O_CREAT);
        if (session->fd == -EACCES)
            say("refusing %s: it belongs to another user, or others may open it", path);
        else if (session->fd < 0)
            say("cannot open %s: %s", path, strerror(-session->fd));
        if (session->fd < 0)
            return SESSION_FAILED;
        if (shm_lock(session->fd, SHM_LOCK_COLLECTOR, F_WRLCK) &&
            shm_path_leads_to(path, session->fd)) {
            keeper_start(&session->keeper, session->name, session->fd);
            return SESSION_HELD;
        }
        session_release(session);
        if (session->impatient)
            break;
        shm_sleep(LOCK_NAP_NS);
    }
    return SESSION_TAKEN;
}

enum session_hold session_hold(struct session *session, const char *name)
{
    char path[SHM_PATH_SIZE];

    session->name = name;
    session->damage = NULL;
    guarded = session;
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO},
              NULL);
    shm_segment_path(name, path);
    for (int replacements = 0; replacements < MAX_REPLACEMENTS; replacements++) {
        enum session_hold hold = lock_file(session, path);

        if (hold != SESSION_HELD || lseek(session->fd, 0, SEEK_END) == 0)
            return hold;
        int error = shm_segment_map(&session->segment, session->fd);
        if (!error && !atomic_load(&session->segment.header->retired))
            return SESSION_HELD;
        if (error == -EPROTO) {
            say("%s was made by another version of corering: recover it with that version, or "
                "remove it with `corering recover -s %s --discard`",
                path, name);
            break;
        }
        if (error == -EBADMSG) {
            say("%s is damaged, and is being replaced", path);
        } else if (error && error != -EAGAIN) {
            say("cannot map %s: %s", path, strerror(-error));
            break;
        }
        unlink_segment(session);
        session_release(session);
    }
    session_release(session);
    return SESSION_FAILED;
}

static void create(struct session *session)
{
    struct shm_segment *segment = &session->segment;

    segment->header->version = SHM_VERSION;
    segment->header->id = segment->id;
    segment->header->ns_per_tick = segment->ns_per_tick;
    segment->header->geometry = segment->geometry;
    /* [ready] Pairs with check_header() in shm-layout/segment.c. */
    atomic_store_explicit(&segment->header->magic, SHM_MAGIC, memory_order_release);
}

bool session_create(struct session *session, const struct config *config, const char *directory)
{
    struct shm_segment *segment = &session->segment;
    struct clock_sample first_sample = clock_begin_calibration();

    if (fchmod(session->fd, 0600) != 0 || getentropy(&segment->id, sizeof segment->id) != 0)
        return say("cannot set up the segment: %s", strerror(errno));
    if (!allocate_segment(segment, session->fd, config))
        return false;
    segment->ns_per_tick = clock_calibrate(segment->geometry.clock, first_sample);
    shm_tables_reset(segment);
    shm_common_blank(segment, ~shm_common_ring(segment)->mask, 0);
    session_configure(session, config, directory);
    filters_install(segment, config);
    create(session);
    return true;
}

static void copy_ranges(struct shm_ranges *to, const struct config_ranges *from)
{
    for (size_t i = 0; i < from->count; i++) {
        to->items[i].first = from->items[i].first;
        to->items[i].last = from->items[i].last;
    }
    to->count = from->count;
}

void session_configure(struct session *session, const struct config *config, const char *directory)
{
    struct shm_header *header = session->segment.header;
    struct shm_settings *settings = &header->settings;

    settings->drop_when_full = config->rings.drop_when_full;
    settings->stores_arguments = config->events.arguments;
    settings->wait_timeout_ns = config->rings.wait_timeout_ns;
    settings->counter_rotate_ns = config->counters.rotate_interval_ns;
    memcpy(settings->counter_sets, config->counters.sets, sizeof settings->counter_sets);
    settings->counter_set_count = config->counters.set_count;
    copy_ranges(&settings->ranks, &config->events.ranks);
    copy_ranges(&settings->cores, &config->events.cores);
    for (uint32_t i = 0; i < session->segment.geometry.core_count; i++)
        if (!shm_ranges_hold(&settings->cores, i))
            atomic_store(&session->segment.rings[i].ring->write_limit, 0);
    snprintf(header->directory, sizeof header->directory, "%s", directory);
    header->collector_pid = getpid();
    atomic_store(&header->lingering, 0);
    atomic_store(&header->write_error, 0);
}

bool session_shut_out(struct session *session, enum shm_lock lock)
{
    return shm_lock(session->fd, lock, F_WRLCK);
}

void session_let_in(struct session *session, enum shm_lock lock)
{
    shm_lock(session->fd, lock, F_UNLCK);
}

void session_note_damage(struct session *session, const char *damage)
{
    if (!session->damage)
        session->damage = damage;
}

/* The kernel's watchdog may find fault with the counter at any time. */
static void watch_counter(struct session *session)
{
    enum { CHECKS_PER_LOOK_AT_COUNTER = 4 }; /* A look costs as much as the rest of a check. */
    bool was_trusted = session->counter_is_trusted;

    if (shm_clock_is_checked(&session->segment) || session->checks++ % CHECKS_PER_LOOK_AT_COUNTER)
        return;
    session->counter_is_trusted = shm_counter_is_trusted((char[64]){0});
    if (was_trusted && !session->counter_is_trusted)
        shm_distrust_clock(&session->segment, 1);
}

bool session_check(struct session *session)
{
    const struct shm_segment *segment = &session->segment;
    const struct shm_header *header = segment->header;

    if ((uint64_t)lseek(session->fd, 0, SEEK_END) < segment->size)
        session_note_damage(session, "it was truncated");
    else if (header->magic != SHM_MAGIC || header->version != SHM_VERSION ||
             header->id != segment->id || header->retired ||
             memcmp(&header->geometry, &segment->geometry, sizeof header->geometry) != 0)
        session_note_damage(session, "its header was overwritten");
    else
        watch_counter(session);
    return !session->damage;
}

bool session_is_removed(const struct session *session)
{
    return file_is_removed(session->fd);
}

bool session_keep_name(const struct session *session)
{
    shm_address_link(session->keeper.path, session->fd);
    return shm_path_leads_to(session->keeper.path, session->fd);
}

void session_call_in(struct session *session)
{
    for (uint32_t i = 0; i < session->segment.ring_count; i++)
        if (atomic_load(&session->segment.rings[i].ring->write_limit))
            atomic_store(&session->segment.rings[i].ring->write_limit, 0);
}

void session_wake_all(struct session *session)
{
    for (uint32_t i = 0; i < session->segment.ring_count; i++) {
        atomic_fetch_add(&session->segment.rings[i].ring->wake_count, 1);
        shm_futex_wake(&session->segment.rings[i].ring->wake_count, INT_MAX);
    }
}

void session_retire(struct session *session)
{
    struct shm_segment *segment = &session->segment;

    /* First, or `corering run` would take the segment for one that logind has removed. */
    if (segment->header)
        atomic_store(&segment->header->retired, 1);
    unlink_segment(session);
    if (!segment->header)
        return;
    /* Programs find out at their next event, whatever its name, and then wait for the alarm. */
    const uint32_t count =
        session->damage ? segment->names.capacity : shm_table_count(&segment->names);
    for (uint32_t id = 0; id < count; id++)
        atomic_store(&segment->names.entries[id].state, SHM_NAME_ON);
    if (session->damage)
        atomic_store(&segment->header->mirrors_used, segment->mirror_capacity);
    shm_mirrors_update(segment);
    session_call_in(session);
    session_wake_all(session);
}

void session_release(struct session *session)
{
    keeper_stop(&session->keeper);
    shm_segment_unmap(&session->segment);
    if (session->fd >= 0)
        close(session->fd);
    session->fd = -1;
}
