#include "cli/job.h"

#include <errno.h>
#include <glib.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/command.h"
#include "libtrace/reader.h"

/* A link, because making one is atomic, with its content, on any shared file system. */
#define MARK ".job"

char *job_identity(void)
{
    if (getenv("PMIX_NAMESPACE"))
        return g_strdup_printf("pmix %s %s", getenv("PMIX_NAMESPACE"),
                               getenv("OMPI_MCA_orte_precondition_transports") ?: "");
    if (getenv("SLURM_JOB_ID") && getenv("SLURM_STEP_ID"))
        return g_strdup_printf("slurm %s.%s", getenv("SLURM_JOB_ID"), getenv("SLURM_STEP_ID"));
    return g_uuid_string_random();
}

static bool holds_trace(const char *directory)
{
    char error[TRACE_ERROR_SIZE];
    struct trace_reader *reader = trace_open(directory, NULL, error);

    trace_close(reader);
    return reader != NULL;
}

bool job_claim_folder(const char *directory, const char *job, bool *is_first)
{
    g_autofree char *mark = g_build_filename(directory, MARK, NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, job, -1);

    *is_first = false;
    if (g_mkdir_with_parents(directory, 0777) != 0) {
        command_warn("cannot create %s: %s", directory, strerror(errno));
        return false;
    }
    g_autofree char *owner = g_file_read_link(mark, NULL);
    if (!owner && !holds_trace(directory)) {
        *is_first = symlink(digest, mark) == 0;
        if (!*is_first && errno != EEXIST) {
            command_warn("cannot write in %s: %s", directory, strerror(errno));
            return false;
        }
    }
    if (!owner)
        owner = g_file_read_link(mark, NULL);
    if (owner && strcmp(owner, digest) == 0)
        return true;
    command_warn("%s holds another job's trace: choose a new folder with -o, or remove it",
                 directory);
    return false;
}

void job_unclaim_folder(const char *directory)
{
    g_autofree char *mark = g_build_filename(directory, MARK, NULL);

    if (holds_trace(directory))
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
