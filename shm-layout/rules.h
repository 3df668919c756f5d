/* The filter rules that switch names on and off. Safe in a signal handler, unlike fnmatch(). */
#ifndef SHM_LAYOUT_RULES_H
#define SHM_LAYOUT_RULES_H

#include "shm-layout/code.h"

enum shm_action { SHM_INCLUDE = '+', SHM_EXCLUDE = '-', SHM_COUNT = 'c' };

/* `*`, `?`, `[a-z]`, `[!a-z]`, and backslash to quote. `?` is one UTF-8 character. A glob for
 * "init" also matches "init (a.c:3)". */
bool shm_glob_matches_name(const char *glob, const struct shm_name *name);

/* Adds a rule in place of any earlier one that it overrides. Returns false if there is no room. */
bool shm_rules_add(struct shm_rules *rules, enum shm_action action, const char *glob);

bool shm_is_paused(const struct shm_segment *segment);

/* Whether a rule in force has this action. */
bool shm_rules_have(const struct shm_segment *segment, enum shm_action action);

/* Sets the state of a new name. Code has no text yet, and is on unless the session is paused. */
void shm_rules_judge(const struct shm_segment *segment, struct shm_entry *name, const char *text);

/* For collectord: sets the state of code that is getting its text. Returns whether it is excluded.
 */
bool shm_rules_judge_code(const struct shm_segment *segment, uint32_t id,
                          const struct shm_name *name);

/* For collectord: copies the rules in force, and replaces them and judges every name again. */
void shm_rules_load(const struct shm_segment *segment, struct shm_rules *rules);
void shm_rules_install(const struct shm_segment *segment, const struct shm_rules *rules);

#endif
