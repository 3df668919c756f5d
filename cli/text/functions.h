/* The text form of a report's sampled functions. A `limit` of 0 prints all rows. */
#ifndef CLI_TEXT_FUNCTIONS_H
#define CLI_TEXT_FUNCTIONS_H

#include <jansson.h>

/* `whose` goes in the title, as "of rank 3" does. */
void functions_print(const char *whose, const json_t *functions, size_t limit);

/* Those of the whole selection, by self time and by total time. */
void functions_print_all(const json_t *report, size_t limit);

/* The report's `function`, which may be NULL. */
void functions_print_neighbours(const json_t *function, size_t limit);

#endif
