/* A program without rings writes a stream, and the reader reads it back. */
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libtrace/format/folder.h"
#include "libtrace/format/kinds.h"
#include "libtrace/include/reader.h"
#include "libtrace/write/writer.h"
#include "tests/unit/unit.h"

/* ---- All that such a program needs ---- */

enum { NO_NAME, SAMPLES, BUSY, THREADS = 3, JOB = 77 };

struct program {
    struct writer *writer;
    struct stream_state stream;
    struct bytes kind;
    uint64_t ticks;
};

static struct stream_settings settings;
static char error[TRACE_ERROR_SIZE];

/* A kind's id is its type. */
static void describe(void *context, struct description *description)
{
    struct program *program = context;
    struct definition *it = &description->definition;

    if (it->type == DEFINES_NAME) {
        it->text = (const char *[]){"", "samples", "busy"}[it->id];
    } else if (it->type == DEFINES_KIND) {
        program->kind.size = 0;
        kind_put_plain(&program->kind, it->id);
        it->kind = cursor_over(&program->kind);
    } else if (it->type == DEFINES_PROCESS) {
        *it = (struct definition){it->type, it->id, "solver", .process = {1, 500, 1, -1}};
    } else {
        *it = (struct definition){it->type, it->id, "worker",
                                  .thread = {1 + it->id, 0, 500 + (int32_t)it->id, -1}};
    }
}

static bool add(struct program *program, enum trace_type type, uint16_t name, uint16_t thread,
                union trace_arg arg)
{
    return writer_add(program->writer,
                      &(struct writer_event){program->ticks++, thread, type, name, 1, &arg});
}

static void record_notice(void *program, enum writer_news news, const char *text)
{
    if (news != WRITER_REMARK)
        add(program, TRACE_NOTICE, NO_NAME, 0, (union trace_arg){.text = text});
}

/* The writer would fill this column from a description's job. Here it stands for any other. */
static void add_optional_column(void *context, struct bytes columns[COLUMN_COUNT])
{
    if (((struct program *)context)->stream.next.event_count) {
        bytes_put_uint(&columns[COLUMN_JOBS], 0);
        bytes_put_uint(&columns[COLUMN_JOBS], JOB);
    }
}

static bool start(struct program *program, const char *suffix)
{
    const struct writer_client client = {"sampler", suffix,        program,
                                         describe,  record_notice, .on_chunk = add_optional_column};
    int place = place_make(settings.directory, suffix, error);

    *program =
        (struct program){.stream.facts.session = "unit", .ticks = timebase_now_ns(CLOCK_MONOTONIC)};
    if (place >= 0)
        program->writer = writer_open(place, &program->stream, &settings, &client, NULL, error);
    return program->writer && writer_start(program->writer, program->ticks);
}

static void finish(struct program *program)
{
    assert_true(writer_finish(program->writer, program->ticks));
    writer_free(program->writer);
    bytes_free(&program->kind);
}

/* ---- The checks ---- */

/* It hardly compresses, so that files fill. */
static uint64_t value_of(uint64_t number)
{
    return (next_random(&(uint64_t){number}) << 24) | number;
}

static bool add_samples(struct program *program, uint64_t first, uint64_t count)
{
    for (uint64_t i = first; i < first + count; i++)
        if (!add(program, TRACE_COUNTER, SAMPLES, i / 7 % THREADS,
                 (union trace_arg){.u = value_of(i)}))
            return false;
    return true;
}

struct reading {
    struct trace_summary summary;
    uint64_t first, count; /* Of the samples, which have no gap. */
    int64_t busy_ns;
    char note[22];
};

static struct reading read_back(void)
{
    struct trace_reader *reader = trace_open(settings.directory, NULL, error);
    struct reading reading = {0};

    assert_non_null(reader);
    for (const struct trace_event *event; (event = trace_next(reader));) {
        if (event->type == TRACE_END && !(event->flags & TRACE_TRUNCATED))
            reading.busy_ns = event->time_ns - event->begin_ns;
        if (event->type == TRACE_NOTE || event->type == TRACE_NOTICE)
            snprintf(reading.note, sizeof reading.note, "%s", event->args[0].text);
        if (event->type != TRACE_COUNTER)
            continue;
        reading.first = reading.count ? reading.first : event->args[0].u & 0xffffff;
        const uint64_t number = reading.first + reading.count++;
        assert_int_equal(event->args[0].u, value_of(number));
        assert_int_equal(event->thread->tid, 500 + number / 7 % THREADS);
        assert_int_equal(event->thread->process->job, JOB);
        assert_int_equal(event->cpu, 1);
        assert_string_equal(event->name->text, "samples");
    }
    trace_summarize(reader, &reading.summary);
    assert_int_equal(reading.summary.damaged_places, 0);
    trace_close(reader);
    return reading;
}

static void events_come_back_beside_another_stream_of_the_host(void **state)
{
    const uint64_t hour = 3600000000000;
    struct program plain, program, rival;

    (void)state;
    assert_true(start(&plain, ""));
    assert_true(start(&program, ".samples"));
    assert_false(start(&rival, ".samples"));
    assert_non_null(strstr(error, "another sampler is writing"));
    assert_true(add(&program, TRACE_BEGIN, BUSY, 0, (union trace_arg){0}));
    assert_true(add_samples(&program, 0, 100000));
    program.ticks += hour;
    assert_true(add(&program, TRACE_END, BUSY, 0, (union trace_arg){0}));
    program.ticks -= 10;
    assert_true(add(&program, TRACE_NOTE, NO_NAME, 0, (union trace_arg){.text = "late"}));
    assert_true(writer_flush(program.writer, program.ticks));
    assert_int_equal(program.stream.status.totals.events, 100003);
    assert_int_equal(program.stream.status.totals.late, 1);
    finish(&program);
    finish(&plain);

    struct reading reading = read_back();
    assert_true(reading.summary.complete);
    assert_int_equal(reading.summary.stream_count, 2);
    assert_int_equal(reading.count, 100000);
    assert_int_equal(reading.busy_ns, hour + 100001);
    assert_string_equal(reading.note, "late");
}

static void a_heartbeat_moves_the_end_of_a_live_stream(void **state)
{
    struct program program;

    (void)state;
    assert_true(start(&program, ".samples") && writer_flush(program.writer, program.ticks + 5000));

    struct reading reading = read_back();
    assert_false(reading.summary.complete);
    assert_int_equal(reading.summary.end_ns, 5000);
    finish(&program);
}

static void old_files_go_and_key_chunks_keep_what_is_open(void **state)
{
    struct program program;

    (void)state;
    settings.rotate_size = 64 << 10;
    settings.keep_size = 256 << 10;
    assert_true(start(&program, ".samples"));
    assert_true(add(&program, TRACE_BEGIN, BUSY, 0, (union trace_arg){0}));
    assert_true(add_samples(&program, 0, 100000));
    assert_true(add(&program, TRACE_END, BUSY, 0, (union trace_arg){0}));
    finish(&program);

    struct reading reading = read_back();
    assert_in_range(reading.summary.bytes, settings.keep_size / 2, settings.keep_size);
    assert_in_range(reading.first, 1, 99999);
    assert_int_equal(reading.first + reading.count, 100000);
    assert_int_equal(reading.busy_ns, 100001);
}

static void events_are_refused_at_the_reserve(void **state)
{
    struct program program;
    uint64_t taken = 0;

    (void)state;
    settings.keep_free = (struct space_rule){SPACE_MILLIONTHS, 1000000};
    assert_true(start(&program, ".samples"));
    assert_int_equal(program.stream.error, WRITER_AT_RESERVE);
    while (taken < 1000 && add_samples(&program, taken, 1))
        taken++;
    assert_in_range(taken, 1, 999);
    assert_false(writer_flush(program.writer, program.ticks));
    finish(&program);

    struct reading reading = read_back();
    assert_int_equal(reading.count, taken);
    assert_string_equal(reading.note, "recording has stopped");
}

static void a_stream_goes_on_after_its_writer_was_killed(void **state)
{
    struct program program;
    pid_t child = fork();
    int status;

    (void)state;
    if (child == 0) {
        if (start(&program, ".samples") && add_samples(&program, 0, 1000) &&
            writer_flush(program.writer, program.ticks) && add_samples(&program, 1000, 10))
            raise(SIGKILL);
        _exit(1);
    }
    assert_true(waitpid(child, &status, 0) == child && WIFSIGNALED(status));

    /* As if it had died within a write. */
    int place = place_make(settings.directory, ".samples", error);
    int file = openat(place, "00000001.crt", O_WRONLY | O_APPEND);
    assert_int_equal(write(file, FORMAT_MAGIC, FORMAT_MAGIC_SIZE), FORMAT_MAGIC_SIZE);
    close(file);
    close(place);

    assert_true(start(&program, ".samples") && add_samples(&program, 1000, 1000));
    assert_int_equal(program.stream.status.totals.events, 1000);
    finish(&program);

    struct reading reading = read_back();
    assert_true(reading.summary.complete);
    assert_int_equal(reading.summary.stream_count, 1);
    assert_int_equal(reading.count, 2000);
}

static int make_folder(void **state)
{
    (void)state;
    settings = (struct stream_settings){"/tmp/corering-writer-XXXXXX", .rotate_size = 64 << 20,
                                        .keep_free = {SPACE_BYTES, 0}};
    return !mkdtemp(settings.directory);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int remove_folder(void **state)
{
    (void)state;
    return nftw(settings.directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

#define IN_A_FOLDER(test) cmocka_unit_test_setup_teardown(test, make_folder, remove_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_A_FOLDER(events_come_back_beside_another_stream_of_the_host),
        IN_A_FOLDER(a_heartbeat_moves_the_end_of_a_live_stream),
        IN_A_FOLDER(old_files_go_and_key_chunks_keep_what_is_open),
        IN_A_FOLDER(events_are_refused_at_the_reserve),
        IN_A_FOLDER(a_stream_goes_on_after_its_writer_was_killed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
