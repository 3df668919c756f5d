/* The report for people. It is made from the JSON alone, so the two cannot disagree. */
#ifndef CLI_TEXT_REPORT_H
#define CLI_TEXT_REPORT_H

#include <jansson.h>

/* Prints at most `limit` rows of each table, or all if it is 0. */
void report_print(const json_t *report, size_t limit);

/* The numbered findings and the notes, which a comparison has too. */
void report_print_findings(const json_t *report, const char *if_none);

#endif
