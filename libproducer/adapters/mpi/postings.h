/*
 * Words that the ranks of a job can post for each other without sending a message. They go to the
 * launcher's name service where it has one, and otherwise into the trace folder.
 */
#ifndef MPI_ADAPTER_POSTINGS_H
#define MPI_ADAPTER_POSTINGS_H

#include <stdbool.h>

/* Why a posting may not reach a rank that is traced, as the end of a sentence. May be empty. */
const char *postings_caveat(void);

/* Fails if the word is there already. */
bool posting_add(const char *word);
void posting_remove(const char *word);

enum posting_state { POSTING_PRESENT, POSTING_ABSENT, POSTING_UNKNOWN };
enum posting_state posting_find(const char *word);

#endif
