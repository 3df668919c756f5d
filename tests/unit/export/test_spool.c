#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>
#include <string.h>

#include "export/common/spool.h"

/* Some 50 MiB: several runs, with many equal keys and records of every size. */
enum { RECORDS = 150000, LARGE = 1 << 20 };

static size_t size_of(uint32_t serial)
{
    return serial % 40000 == 7 ? LARGE : sizeof(serial) + serial % 601;
}

static void records_come_back_whole_sorted_and_stable(void **state)
{
    atomic_bool interrupted = false;
    struct output output = {.interrupted = &interrupted};
    struct spool *spool = spool_new(&output);
    g_autoptr(GRand) random = g_rand_new_with_seed(6);
    int64_t last_rank = INT64_MIN;
    uint32_t count = 0;

    (void)state;
    for (uint32_t serial = 0; serial < RECORDS; serial++) {
        uint32_t key = g_rand_int(random);
        char *data = spool_add(spool, key % 3, (int64_t)(key >> 8 & 63) - 32, key >> 16 & 1,
                               size_of(serial));

        memset(data, (int)serial, size_of(serial));
        memcpy(data, &serial, sizeof(serial));
    }
    for (const struct spool_record *record; (record = spool_next(spool)); count++) {
        uint32_t serial;

        memcpy(&serial, record->data, sizeof(serial));
        assert_int_equal(record->size, size_of(serial));
        assert_true(record->size == sizeof(serial) ||
                    record->data[record->size - 1] == (char)serial);

        int64_t key = ((int64_t)record->group * 64 + record->time) * 2 + (int64_t)record->order;
        assert_true(key * RECORDS + serial > last_rank);
        last_rank = key * RECORDS + serial;
    }
    assert_int_equal(count, RECORDS);
    assert_null(output.error);
    spool_free(spool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(records_come_back_whole_sorted_and_stable)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
