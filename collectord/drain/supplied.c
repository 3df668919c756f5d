#include "collectord/drain/supplied.h"

#include <sys/param.h>

void supplied_measure(struct status *status, const struct encoder *encoder,
                      const struct chunk_header *header)
{
    struct supplied_reach *reach = &status->reach;

    if (encoder->earliest_word > encoder->latest_word)
        return;
    int64_t earliest_ns = status_time_field_ns(status, header, encoder->earliest_word);
    int64_t latest_ns = status_time_field_ns(status, header, encoder->latest_word);

    reach->behind_ns = MAX(header->start_ns - earliest_ns, 0);
    reach->ahead_ns = MAX(latest_ns - chunk_end_ns(header), 0);
    /* No clock gives such a word, and the conversion may wrap it round. */
    if (encoder->earliest_word < -FORMAT_MAX_NS)
        *reach = (struct supplied_reach){SUPPLIED_UNKNOWN_NS, SUPPLIED_UNKNOWN_NS};
    status->farthest.behind_ns = MAX(status->farthest.behind_ns, reach->behind_ns);
    status->farthest.ahead_ns = MAX(status->farthest.ahead_ns, reach->ahead_ns);
}
