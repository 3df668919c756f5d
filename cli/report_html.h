/* The file of `corering report --html`. Nothing appears at its path unless all of it is written. */
#ifndef CLI_REPORT_HTML_H
#define CLI_REPORT_HTML_H

#include <jansson.h>
#include <stdbool.h>

/* Both return false after saying why. The first refuses a path that will not do, before any long
 * work. `report` is report_command's. */
bool report_html_check(const char *path, const char *directory);
bool report_html_write(const char *path, const char *directory, const json_t *report);

bool report_html_is_stdout(const char *path);

#endif
