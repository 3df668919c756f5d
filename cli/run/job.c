#include "cli/run/job.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/run/identity.h"
#include "libtrace/format/folder.h"
#include "libtrace/include/reader.h"
#include "shm-layout/stopwatch.h"

#define MARK ".job"
#define REPORT_MARK ".reported"
#define MARK_PATIENCE_S 5

#define NAMING_ADVICE                                                                              \
    "set CORERING_JOB to a text that is the same in all ranks and new for each job"

static bool holds_trace(const char *directory)
{
    char error[TRACE_ERROR_SIZE];
    struct trace_reader *reader = trace_open(directory, NULL, error);

    trace_close(reader);
    return reader != NULL;
}

/* NULL if there is no mark. It is empty for a moment, while the first rank writes it. */
static char *read_mark(const char *mark)
{
    struct shm_stopwatch waited = {0};
    char *digest;

    while (g_file_get_contents(mark, &digest, NULL, NULL)) {
        if (*digest || shm_stopwatch_has_passed(&waited, MARK_PATIENCE_S))
            return digest;
        g_free(digest);
        g_usleep(1000);
    }
    return NULL;
}

/* Returns 0 or an errno, which is EEXIST for all but one of those who try. */
static int write_mark(const char *mark, const char *digest)
{
    int fd = open(mark, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

    if (fd < 0)
        return errno;
    int error = dprintf(fd, "%s", digest) < 0 ? errno : 0;
    if (close(fd) != 0 && !error)
        error = errno;
    if (error)
        unlink(mark);
    return error;
}

char *job_mark(const char *job)
{
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, job, -1);
}

/* Where launches cannot be told apart, a rank that comes a second time is another launch's. */
static bool rank_has_been_here(const char *directory, const char *job)
{
    const long rank = identity_unnamed_rank(job);
    g_autofree char *mark = g_strdup_printf("%s/.rank-%ld", directory, rank);

    return rank >= 0 && write_mark(mark, "") == EEXIST;
}

/* Returns 0, EEXIST for another job's folder, or another errno after saying it. */
static int claim(const char *directory, const char *job, bool *is_first)
{
    g_autofree char *mark = g_build_filename(directory, MARK, NULL);
    g_autofree char *digest = job_mark(job);

    *is_first = false;
    if (g_mkdir_with_parents(directory, 0777) != 0) {
        command_warn("cannot create %s: %s", directory, strerror(errno));
        return ENOTDIR;
    }
    g_autofree char *owner = read_mark(mark);
    if (!owner && !holds_trace(directory)) {
        int error = write_mark(mark, digest);

        *is_first = !error;
        if (error && error != EEXIST) {
            command_warn("cannot write in %s: %s", directory, strerror(error));
            return error;
        }
    }
    if (!owner)
        owner = read_mark(mark);
    return owner && strcmp(owner, digest) == 0 && !rank_has_been_here(directory, job) ? 0 : EEXIST;
}

/* The mark is the first file of a trace, so it is looked for last. */
static bool is_something_else(const char *path)
{
    g_autofree char *mark = g_build_filename(path, MARK, NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(GDir) folder = g_dir_open(path, 0, &error);

    if (!folder)
        return error->code != G_FILE_ERROR_NOENT && access(path, F_OK) == 0;
    return g_dir_read_name(folder) && access(mark, F_OK) != 0;
}

bool job_claim_folder(const char **directory, const char *job, bool *is_first)
{
    static char numbered[32];
    const bool is_alone = identity_is_made_up(job);
    int error = EEXIST;

    if (*directory) {
        error = claim(*directory, job, is_first);
        if (error == EEXIST)
            command_warn(
                "%s holds another job's trace: choose a new folder with -o, or remove it%s",
                *directory, is_alone ? ". If this is one of that job's ranks, " NAMING_ADVICE : "");
        return !error;
    }
    /* Only one rank, so that a job says it once. */
    if (is_alone && identity_is_second_rank())
        command_warn(
            "the launcher is unknown, so each rank gets a folder of its own: " NAMING_ADVICE);
    *directory = numbered;
    for (unsigned number = 1; error == EEXIST; number++) {
        snprintf(numbered, sizeof numbered, "profile-%u", number);
        if (!is_something_else(numbered))
            error = claim(numbered, job, is_first);
    }
    return !error;
}

static bool others_have_ended(const char *directory)
{
    char error[TRACE_ERROR_SIZE], host[HOST_NAME_MAX + 1];
    struct trace_reader *reader = trace_open(directory, NULL, error);
    struct trace_summary summary = {0};
    bool have_ended = true;

    folder_host_name(host);
    if (reader)
        trace_summarize(reader, &summary);
    for (uint32_t i = 0; i < summary.stream_count; i++) {
        const struct trace_stream *stream = trace_stream_at(reader, i);

        have_ended &= stream->closed || strcmp(stream->host, host) == 0;
    }
    trace_close(reader);
    return have_ended;
}

bool job_claim_report(const char *directory)
{
    g_autofree char *mark = g_build_filename(directory, REPORT_MARK, NULL);

    return others_have_ended(directory) && write_mark(mark, "") != EEXIST;
}

void job_unclaim_folder(const char *directory, const char *job)
{
    g_autofree char *mark = g_build_filename(directory, MARK, NULL), *owner = read_mark(mark);
    g_autofree char *digest = job_mark(job);

    /* The path may be another job's by now. */
    if (g_strcmp0(owner, digest) != 0 || holds_trace(directory))
        return;
    unlink(mark);
    rmdir(directory);
}

char *job_session(const char *directory, const char *job)
{
    g_autofree char *both = g_strconcat(directory, "\n", job, NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, both, -1);

    return g_strdup_printf("run-%.20s", digest);
}
