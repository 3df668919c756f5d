/* Turns the depend clauses of sibling tasks into edges, whether or not the earlier task is done. */
#ifndef ADAPTERS_OMP_DEPEND_H
#define ADAPTERS_OMP_DEPEND_H

#include <corering.h>

/* Tasks with the same access to an address, other than DEPEND_OUT, do not wait for each other. */
enum depend_access { DEPEND_OUT, DEPEND_IN, DEPEND_MUTEXINOUTSET, DEPEND_INOUTSET };

/* What the children of one task have accessed. NULL is an empty one. */
struct depend_history;

void depend_add(struct depend_history **history, cr_name name, cr_track task, const void *address,
                enum depend_access access);
void depend_free(struct depend_history *history);

#endif
