/* Which job a trace folder belongs to. */
#ifndef CLI_RUN_JOB_H
#define CLI_RUN_JOB_H

#include <stdbool.h>

/* What the file .job holds in the job's folder. To g_free(). */
char *job_mark(const char *job);

/*
 * Creates the folder and marks it as the job's. Says why not. `*is_first` tells if we marked it.
 * For a NULL `*directory` it chooses the first free one of profile-1, profile-2 and so on.
 */
bool job_claim_folder(const char **directory, const char *job, bool *is_first);

/* True for just one of the job's processes that ask, and only once the other hosts have ended. */
bool job_claim_report(const char *directory);

/* For a job that never started. */
void job_unclaim_folder(const char *directory, const char *job);

/* `directory` is absolute and free of links. To g_free(). */
char *job_session(const char *directory, const char *job);

#endif
