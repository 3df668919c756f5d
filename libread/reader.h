/* The inside of a public reader, for the files that offer it in other forms. */
#ifndef LIBREAD_READER_H
#define LIBREAD_READER_H

#include "libread/column.h"

/* The column behind one of a batch. */
static inline struct column *reader_column(const struct cr_batch *batch, size_t index)
{
    return (struct column *)batch->columns[index];
}

/* Makes the public call that this thread is in fail for want of memory. */
_Noreturn void reader_give_up(void);

#endif
