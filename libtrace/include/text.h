/* Makes the traced program's text safe for where it is going. Free the results with g_free(). */
#ifndef LIBTRACE_INCLUDE_TEXT_H
#define LIBTRACE_INCLUDE_TEXT_H

/* Control characters, direction overrides and invalid UTF-8 become visible escapes. */
char *text_for_terminal(const char *text);

/* One field, quoted where needed, that a spreadsheet will not take for a formula. */
char *text_for_csv(const char *text);

#endif
