/* The inside of a public reader. */
#ifndef LIBREAD_READER_H
#define LIBREAD_READER_H

#include "libread/column.h"

struct problem {
    enum cr_read_status status;
    char message[];
};

struct cr_reader {
    struct scan scan;
    void *state;               /* The table's. */
    struct selection replayed; /* The query's, with the window that the replay needs. */
    int64_t from_ns;           /* Also for the option "last". */
    struct table of_visitor;
    struct cr_summary summary;
    struct cr_batch batch;
    GPtrArray *columns;
    GQueue problems;
    struct problem *told;
    bool ended, failed;
};

/* `table` is a name, unless the scan has a table already. Returns 0, or an errno with a message. */
int reader_start(struct cr_reader *reader, const char *directory, const char *table,
                 const char *const *options, char error[TRACE_ERROR_SIZE]);

/* The column behind one of a batch. */
static inline struct column *reader_column(const struct cr_batch *batch, size_t index)
{
    return (struct column *)batch->columns[index];
}

/* Makes the public call that this thread is in fail for want of memory. */
_Noreturn void reader_give_up(void);

#endif
