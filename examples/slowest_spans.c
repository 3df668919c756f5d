/*
 * Reads a trace with the public reader, and prints the slowest span of those that the options
 * select.
 *
 *     cc slowest_spans.c $(pkg-config --cflags --libs corering-read) -o slowest_spans
 *     ./slowest_spans trace 'name=MPI_*' from=10s
 */
#include <corering/read.h>
#include <inttypes.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    char error[CR_READ_ERROR_SIZE] = "usage: slowest_spans DIR [NAME=VALUE...]";
    struct cr_reader *reader =
        argc > 1 ? cr_read_open(argv[1], "spans", (const char *const *)argv + 2, error) : NULL;

    if (!reader) {
        fprintf(stderr, "%s\n", error);
        return 1;
    }

    const struct cr_batch *batch = cr_read_batch(reader);
    const struct cr_column *names = cr_read_column(reader, "name");
    const struct cr_column *durations = cr_read_column(reader, "duration_ns");
    enum cr_read_status status;
    char slowest[256] = "none";
    int64_t longest_ns = -1;
    size_t count = 0;

    while ((status = cr_read_next(reader)) == CR_READ_ROWS && names && durations) {
        const int64_t *ns = (const int64_t *)durations->values;

        for (size_t row = 0; row < batch->row_count; row++) {
            if (ns[row] > longest_ns) {
                longest_ns = ns[row];
                snprintf(slowest, sizeof slowest, "%s", cr_column_text(names, row));
            }
        }
        count += batch->row_count;
    }
    if (status == CR_READ_END)
        printf("%zu spans, %" PRIu64 " events dropped; the slowest is %s with %" PRId64 " ns\n",
               count, cr_read_summary(reader)->dropped, slowest, longest_ns);
    else
        fprintf(stderr, "stopped early: %s\n", cr_read_message(reader));
    cr_read_close(reader);
    return status != CR_READ_END;
}
