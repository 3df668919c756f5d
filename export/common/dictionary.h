/* Gives texts the numbers 0, 1, 2... in order of appearance. */
#ifndef EXPORT_COMMON_DICTIONARY_H
#define EXPORT_COMMON_DICTIONARY_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* All zeros is an empty one. */
struct dictionary {
    GHashTable *numbers;
    GPtrArray *texts;
    GArray *owners; /* For dictionary_number_by_kind(). */
    uint32_t count;
    /* For free text, of which there is no end: it keeps a few MiB, and gives a text that it has
     * forgotten a new number. dictionary_text() is not for such a one. */
    bool forgetful;
    size_t bytes;
};

/* The text is new if its number is the count before the call. */
uint32_t dictionary_number(struct dictionary *dictionary, const char *text);

/* Two kinds of thing that have one name get two numbers, and the later one has its kind added to
 * its text: "load (gauge)". `kind` must be a literal. Use a dictionary with this call or the one
 * above, not both. */
uint32_t dictionary_number_by_kind(struct dictionary *dictionary, const char *name,
                                   const char *kind);

const char *dictionary_text(const struct dictionary *dictionary, uint32_t number);
void dictionary_clear(struct dictionary *dictionary);

#endif
