/* What a finding says of a lock. */
#ifndef ANALYSIS_LOCKS_H
#define ANALYSIS_LOCKS_H

#include "analysis/analysis.h"

/* Sets `lock` and, if they are known, `variable`, `site` and `inside`. `known` is a wait's `lock`.
 */
void locks_describe(json_t *figures, const void *known, const struct replay_thread *holder);

/* Equal for locks that are the same to the user, such as one variable in each rank. */
struct ledger_key locks_identity(const void *known);

#endif
