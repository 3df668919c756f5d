/*
 * collectord's recorder, on a segment that a program fills with anything.
 *
 * An input is a script: write a record, define a kind, end a thread, scribble somewhere, or let
 * the collector work or restart. Whatever happens, the trace must be closed and free of damage.
 * If the script only did what libcorering does, the trace must hold every event.
 */
#include <assert.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collectord/drain/recorder.h"
#include "shm-layout/clock.h"
#include "shm-layout/table.h"
#include "tests/fuzz/scratch.h"
#include "tests/fuzz/target.h"

enum { CORES = 2, RINGS = CORES + 1, THREADS = 4, TABLE_SHIFT = 4 };

static struct session session = {.name = "fuzz"};
static struct shm_segment *const segment = &session.segment;
static struct config config;
static struct recorder *recorder;
static const char *folder;

static struct {
    const uint8_t *at, *end;
    uint64_t events;
    uint64_t write_pos[RINGS];
    unsigned misdeeds;
    bool wrote_impossible_id;
} script;

static unsigned next_byte(void)
{
    return script.at < script.end ? *script.at++ : 0;
}

/* Small numbers mostly, so that tracks and threads meet again. */
static uint64_t next_word(void)
{
    uint64_t word = next_byte();

    if (word < 0xf8)
        return word % 8;
    for (int i = 0; i < 8; i++)
        word = word << 8 | next_byte();
    return word;
}

static void publish(unsigned ring, const uint64_t *record, size_t words)
{
    const struct shm_ring_view *view = &segment->rings[ring];
    uint64_t *position = &script.write_pos[ring];

    if (*position + 8 * words - view->ring->read_pos > view->mask + 1)
        return;
    memcpy(view->data + (*position & view->mask), record, 8 * words);
    view->ring->write_pos = *position += 8 * words;
    script.wrote_impossible_id |= SHM_TAG_THREAD(record[1]) >= segment->thread_capacity ||
                                  SHM_TAG_NAME(record[1]) >= segment->names.capacity;
    script.events += shm_kind_is_event(SHM_TAG_KIND(record[1]));
}

static void write_record(bool is_honest)
{
    char text[SHM_MAX_KIND_BYTES + 1];
    uint64_t record[2 + SHM_MAX_RECORD_WORDS] = {shm_ticks(segment)};
    unsigned choice = next_byte(), ring = choice % RINGS, thread = 1 + choice / 4 % THREADS;
    unsigned kind = next_byte() % (shm_table_count(&segment->kinds) ?: 1), words = 0;
    struct shm_schema schema = {0};

    if (shm_table_copy_text(&segment->kinds, kind, text, sizeof text) < 0 ||
        shm_parse_kind(text, &schema))
        return;
    for (; words < schema.field_count; words++)
        record[2 + words] = schema.fields[words].type == 's' ? 0 : next_word();
    for (unsigned i = 0; i < schema.field_count; i++)
        if (schema.fields[i].type == 's')
            record[2 + words++] = next_word() >> 8 | 'x';
    words += ring == CORES; /* A spare ring's CPU. */
    record[1] = SHM_TAG(thread, 2 + choice / 16 % 3, kind, words);
    if (!is_honest) {
        unsigned word = next_byte();

        record[word % 2 ? 1 : word / 2 % (2 + words)] ^= 1ull << next_byte() % 64;
    }
    script.misdeeds += !is_honest;
    publish(ring, record, 2 + words);
}

static void define_kind(void)
{
    static const char *const heads[] = {"mark ", "begin ", "end ", "counters ", "counter ", ""};
    static const char *const types[] = {"int", "text", "time", "float", "uint{0=a,1=b}", "?"};
    char text[512], *end = stpcpy(text, heads[next_byte() % 6]);
    struct shm_schema schema;

    for (unsigned i = next_byte() % (SHM_MAX_FIELDS + 2); i > 0; i--)
        end += sprintf(end, "f%u:%s ", i, types[next_byte() % 6]);
    script.misdeeds += shm_parse_kind(text, &schema) || schema.name.length > strlen("counters");
    shm_intern_kind(segment, text, end - text);
}

static void scribble(void)
{
    struct shm_header *header = segment->header;
    /* Each is followed by at least 1 KiB of the segment. */
    void *const places[] = {header,
                            &header->settings,
                            &header->collector_pid,
                            &header->names,
                            segment->rules,
                            segment->kinds.entries,
                            segment->kinds.text,
                            segment->names.entries,
                            segment->names.text,
                            segment->processes,
                            segment->threads,
                            segment->rings[0].ring,
                            segment->rings[0].data,
                            segment->rings[CORES].data};
    uint8_t *at = places[next_byte() % (sizeof places / sizeof *places)];

    at += next_byte() * 3;
    at += next_byte() % 3;
    for (unsigned count = 1 + next_byte() % 8; count > 0; count--)
        *at++ = (uint8_t)next_byte();
    script.misdeeds++;
}

static void start_thread(unsigned slot)
{
    segment->threads[slot].start_ticks = shm_ticks(segment);
    segment->threads[slot].state = SHM_STATE_WORD(SHM_LIVE, 1, slot);
}

static void replace_thread(void)
{
    unsigned slot = 1 + next_byte() % THREADS;

    segment->threads[slot].dropped += next_byte() % 2;
    segment->threads[slot].exit_ticks = shm_ticks(segment);
    segment->threads[slot].state = SHM_STATE_WORD(SHM_EXITING, 1, slot);
    recorder_survey(recorder, 0);
    start_thread(slot);
}

static void start_recorder(void)
{
    char error[TRACE_ERROR_SIZE];

    recorder = recorder_open(&session, &config, place_make(folder, RECORDER_SUFFIX, error), folder);
    assert(recorder && recorder_start(recorder));
}

static void take_step(void)
{
    switch (next_byte()) {
    case 0xe0 ... 0xe3:
        define_kind();
        break;
    case 0xe4 ... 0xe7:
        replace_thread();
        break;
    case 0xe8 ... 0xef:
        recorder_drain(recorder, 0);
        break;
    case 0xf0:
        recorder_heartbeat(recorder, 0);
        break;
    case 0xf1:
        writer_rotate(recorder->writer);
        break;
    case 0xf2:
        recorder_free(recorder);
        start_recorder();
        break;
    case 0xfa ... 0xfb:
        write_record(false);
        break;
    case 0xfc ... 0xfe:
        scribble();
        break;
    default:
        write_record(true);
    }
}

/* Returns the descriptor whose lock shows that the one process is alive. */
static int make_segment(void)
{
    struct shm_geometry geometry = {SHM_CLOCK_MONOTONIC, CORES, 1, TABLE_SHIFT, {12, 13, 12}};
    char path[32];

    session.fd = memfd_create("segment", 0);
    session.damage = NULL;
    assert(ftruncate(session.fd, (off_t)shm_geometry_size(&geometry)) == 0);
    assert(shm_segment_map_new(segment, session.fd, &geometry) == 0);
    segment->id = 1;
    segment->ns_per_tick = 1ull << 32;
    shm_tables_reset(segment);
    for (const char *name = "abc"; *name; name++)
        shm_intern_name(segment, name, strlen(name));

    segment->processes[1] = (struct shm_process){.state = SHM_LIVE, .id = 1, .has_threads = 1};
    segment->header->processes_used = 2;
    segment->header->threads_used = 1 + THREADS;
    for (unsigned slot = 1; slot <= THREADS; slot++)
        start_thread(slot);
    snprintf(path, sizeof path, "/proc/self/fd/%d", session.fd);
    int life = open(path, O_RDWR);
    assert(shm_lock(life, SHM_LOCK_PROCESS + 1, F_WRLCK));
    return life;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char error[TRACE_ERROR_SIZE];
    struct trace_summary summary;

    script = (__typeof__(script)){.at = data, .end = data + size};
    config_load(&config, NULL, NULL, error);
    config.output.force_pwrite = true;
    if (next_byte() % 2)
        config.output.rotate_size = 4096; /* Small chunks, too. */
    folder = scratch_folder();
    int life = make_segment();

    start_recorder();
    /* As serve() does, stop at the first sign of damage. */
    while (script.at < script.end && !session.damage)
        take_step();
    close(life);
    recorder_survey(recorder, 0);
    assert(recorder_finish(recorder));
    recorder_free(recorder);

    assert(scratch_read(folder, &(struct trace_options){0}, &summary));
    assert(summary.complete && summary.damaged_places == 0);
    /* A read past a table would go unseen, since the sanitizer does not watch mappings. */
    assert(script.misdeeds != 1 || !script.wrote_impossible_id || session.damage);
    assert(script.misdeeds || (!session.damage && summary.events == script.events));
    session_release(&session);
    return 0;
}
