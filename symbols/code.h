/*
 * One loaded object, as a profiler needs it: unwind rules, and names down to inlined calls. No call
 * crashes on a damaged file. All are slow, so remember their answers. For one thread only.
 */
#ifndef SYMBOLS_CODE_H
#define SYMBOLS_CODE_H

#include "symbols/question.h"
#include "symbols/rule.h"

enum { CODE_MAX_FRAMES = 64 };

struct code;

struct code_frame {
    const char *function, *file; /* `file` is NULL if unknown. */
    int line;
};

/*
 * `pid` is as for object_open(). An object that cannot be read still gives offsets as names, so
 * these return NULL only without memory.
 */
struct code *code_open(const struct object_identity *identity, int pid);
struct code *code_open_vdso(void);
void code_close(struct code *code);

/* 0, or why it is not read: an errno, ESTALE if it was replaced, or ENOEXEC if it is damaged. */
int code_error(const struct code *code);

/* The offset, as the symbols count it, of a mapping of executable bytes of the file. */
uint64_t code_offset_of(struct code *code, uint64_t file_position, uint64_t size);

/* NULL if there is none. The caller frees it. */
struct unwind_rule *code_rule(struct code *code, uint64_t offset);

/*
 * Gives the function, and then those inlined into it. Returns their number, at least 1. The texts
 * last until the next call for any object.
 */
size_t code_frames(struct code *code, uint64_t offset, struct code_frame frames[CODE_MAX_FRAMES]);

#endif
