/* Functions in two objects may have the same name. The first that is met keeps it, and the others
 * get their file's name added. Readers that share one of these, on any threads, agree on that. */
#ifndef LIBTRACE_INCLUDE_NAME_OWNERS_H
#define LIBTRACE_INCLUDE_NAME_OWNERS_H

struct name_owners *name_owners_new(void);
void name_owners_free(struct name_owners *owners);

#endif
