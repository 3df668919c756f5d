/* Which job this process belongs to, as far as its launcher tells. */
#ifndef CLI_RUN_IDENTITY_H
#define CLI_RUN_IDENTITY_H

#include <stdbool.h>

/* Equal for all the ranks of one launch, on every host, and for nothing else. To g_free(). */
char *identity_of_job(void);

/* Whether no launcher and no user has named the job. */
bool identity_is_made_up(const char *job);

/* Our rank, if the next launch may get the same identity. Otherwise -1. */
long identity_unnamed_rank(const char *job);

/* By the variables of any launcher, known or not. */
bool identity_is_second_rank(void);

#endif
