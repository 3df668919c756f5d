/* Makes the traced program's text safe for where it is going. Free the results with g_free(). */
#ifndef LIBTRACE_INCLUDE_TEXT_H
#define LIBTRACE_INCLUDE_TEXT_H

/* Control characters, direction overrides and invalid UTF-8 become visible escapes. */
char *text_for_terminal(const char *text);

/* The columns taken by as much of such text as fits in `room` columns, and where that ends. */
int text_width(const char *text, int room, const char **end);

/* One field, quoted where needed, that a spreadsheet will not take for a formula. */
char *text_for_csv(const char *text);

#endif
