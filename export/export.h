/* Writes a trace, or a part of it, in the format of another viewer. */
#ifndef EXPORT_EXPORT_H
#define EXPORT_EXPORT_H

#include "export/formats.h"

/* Its callbacks may be NULL, and get the output's context. */
struct export_request {
    const struct exporter *format;
    const struct exporter *variant; /* The format or its of_samples; see export_choose(). */
    bool has_sampler;               /* Likewise. */
    const char *trace;
    const char *const *options; /* Those of the reader, which select. */
    void (*on_problem)(void *context, enum cr_read_status status, const char *message);
    /* The export has passed format->viewer_events. The part between these times would fit. */
    void (*on_too_many)(void *context, const struct exporter *format, int64_t from_ns,
                        int64_t to_ns);
};

/* Decides between spans and samples, and warns if samples are left out. */
bool export_choose(struct export_request *request, bool wants_samples, const struct output *output,
                   char error[CR_READ_ERROR_SIZE]);

/* Refuses a path that will not do, before any long work. Either way, end with output_close(). */
bool export_open(const struct export_request *request, const char *path, struct output *output,
                 char error[CR_READ_ERROR_SIZE]);

/* Nothing appears at the path unless it succeeds. */
bool export_write(const struct export_request *request, struct output *output,
                  struct cr_summary *summary, char error[CR_READ_ERROR_SIZE]);

/* How much of its selection a reader has read, from 0 to 1. */
double export_fraction_read(const struct cr_summary *read);

#endif
