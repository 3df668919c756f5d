/* The filter rules that switch names on and off. Safe in a signal handler, unlike fnmatch(). */
#ifndef SHM_LAYOUT_RULES_H
#define SHM_LAYOUT_RULES_H

#include "shm-layout/segment.h"

enum shm_action { SHM_INCLUDE = '+', SHM_EXCLUDE = '-', SHM_COUNT = 'c' };

/* `*`, `?`, `[a-z]`, `[!a-z]`, and backslash to quote. `?` is one UTF-8 character. */
bool shm_glob_matches(const char *glob, const char *text);

/* Adds a rule in place of any earlier one that it overrides. Returns false if there is no room. */
bool shm_rules_add(struct shm_rules *rules, enum shm_action action, const char *glob);

/* Sets the state of a new name. */
void shm_rules_judge(const struct shm_segment *segment, struct shm_entry *name, const char *text);

/* For collectord: copies the rules in force, and replaces them and judges every name again. */
void shm_rules_load(const struct shm_segment *segment, struct shm_rules *rules);
void shm_rules_install(const struct shm_segment *segment, const struct shm_rules *rules);

#endif
