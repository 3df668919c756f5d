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
    uint32_t count;
    /* For free text, of which there is no end: it keeps a few MiB, and gives a text that it has
     * forgotten a new number. dictionary_text() is not for such a one. */
    bool forgetful;
    size_t bytes;
};

/* The text is new if its number is the count before the call. */
uint32_t dictionary_number(struct dictionary *dictionary, const char *text);
const char *dictionary_text(const struct dictionary *dictionary, uint32_t number);
void dictionary_clear(struct dictionary *dictionary);

#endif
