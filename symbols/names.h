/* Readable names for the code in one object. Different functions get different names. */
#ifndef SYMBOLS_NAMES_H
#define SYMBOLS_NAMES_H

#include "symbols/functions.h"
#include "symbols/inflate.h"
#include "symbols/lines.h"
#include "symbols/object.h"

struct object_names {
    struct object_file file;
    char file_name[100];
    bool has_functions, has_dwarf; /* Each is read when it is first needed. */
    struct functions functions;
    struct inflated inflated;
    Dwarf *dwarf;
};

/* Returns what object_open() does. */
int names_open(struct object_names *names, const struct object_identity *identity, int pid);
void names_close(struct object_names *names);

/* Each is NULL if the file has none. */
const struct function *names_function_at(struct object_names *names, uint64_t offset);
Dwarf *names_dwarf(struct object_names *names);

/* Like snprintf(), but a very long name loses its middle and stays unlike any other. */
int names_write_shortened(const char *name, char *to, size_t capacity);

/* These two leave the answer's text empty if the file cannot tell. */
void names_of_function(struct object_names *names, uint64_t offset, struct symbols_answer *answer);
void names_of_site(struct object_names *names, const char *label, uint64_t offset,
                   uint64_t caller_offset, struct symbols_answer *answer);

#endif
