/* A job as `corering jobs` and the page list it. docs/jobs.md has the keys. */
#ifndef ANALYSIS_JOB_ROW_H
#define ANALYSIS_JOB_ROW_H

#include <jansson.h>

#include "libtrace/include/job_list.h"
#include "libtrace/include/wall.h"

json_t *job_row(const struct job_list *list, const struct listed_job *job, enum wall_style style);

#endif
