#include <sys/mman.h>
#include <unistd.h>

#include "shm-layout/common_ring.h"
#include "tests/unit/unit.h"

enum { RING_SHIFT = 12, RING_SIZE = 1 << RING_SHIFT, CPU = 7 };

static struct shm_segment segment;
static const struct shm_ring_view *view;
static const uint64_t arguments[SHM_MAX_RECORD_WORDS] = {1, 2, 3};

static int make_segment(void **state)
{
    const struct shm_geometry geometry = {SHM_CLOCK_MONOTONIC, 1, 1, 5, {RING_SHIFT, RING_SHIFT}};
    const int fd = memfd_create("segment", 0);

    (void)state;
    if (ftruncate(fd, (off_t)shm_geometry_size(&geometry)) != 0 ||
        shm_segment_map_new(&segment, fd, &geometry) != 0)
        return -1;
    view = shm_common_ring(&segment);
    shm_common_blank(&segment, ~view->mask, 0);
    return close(fd);
}

static uint64_t tag_for(unsigned count)
{
    return SHM_TAG(1, 2, 3, count + 1);
}

static const uint64_t *record_at(uint64_t position)
{
    return (const uint64_t *)(const void *)(view->data + position % RING_SIZE);
}

static void write_record(unsigned count)
{
    const uint64_t position = view->ring->write_pos, *record = record_at(position);

    assert_true(shm_common_reserve(&segment, position, tag_for(count)));
    assert_true(shm_common_fill(&segment, position, 5, tag_for(count), arguments, CPU));
    shm_common_cancel(&segment, position, 6);
    shm_common_publish(&segment);
    assert_int_equal(view->ring->write_pos, position + 8 * (3 + count));
    assert_true(record[0] == 5 && record[1] == tag_for(count) && record[2 + count] == CPU);
    assert_memory_equal(record + 2, arguments, 8 * count);
    assert_false(shm_record_is_cancelled(&segment, 1, record, record[1]));
}

static void release_all(void)
{
    shm_common_blank(&segment, view->ring->read_pos, view->ring->write_pos);
    view->ring->read_pos = view->ring->write_pos;
}

static void a_stopped_writer_is_passed_and_changes_nothing_when_it_wakes(void **state)
{
    static char before[RING_SIZE + SHM_RING_SLACK];
    const uint64_t stopped_at = view->ring->write_pos;
    uint64_t seed = 1;

    (void)state;
    assert_true(shm_common_reserve(&segment, stopped_at, tag_for(3)));
    assert_false(shm_common_reserve(&segment, stopped_at, tag_for(1)));
    shm_common_publish(&segment);
    assert_int_equal(view->ring->write_pos, stopped_at);
    shm_common_cancel(&segment, stopped_at, 4);
    shm_common_publish(&segment);
    assert_int_equal(view->ring->write_pos, stopped_at + 8 * 6);
    assert_true(shm_record_is_cancelled(&segment, 1, record_at(stopped_at), tag_for(3)));

    for (int i = 0; i < 3000; i++) {
        memcpy(before, view->data, sizeof before);
        assert_false(shm_common_reserve(&segment, stopped_at, tag_for(3)));
        assert_false(shm_common_fill(&segment, stopped_at, 9, tag_for(3), arguments, CPU));
        shm_common_cancel(&segment, stopped_at, 9);
        assert_int_equal(memcmp(before, view->data, sizeof before), 0);
        release_all();
        write_record(next_random(&seed) % (i % 10 ? 6 : SHM_MAX_RECORD_WORDS));
    }
}

static void a_full_ring_has_nothing_to_publish(void **state)
{
    (void)state;
    release_all();
    while (view->ring->write_pos - view->ring->read_pos < RING_SIZE)
        write_record(1);
    shm_common_publish(&segment);
    assert_int_equal(view->ring->write_pos - view->ring->read_pos, RING_SIZE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stopped_writer_is_passed_and_changes_nothing_when_it_wakes),
        cmocka_unit_test(a_full_ring_has_nothing_to_publish),
    };

    return cmocka_run_group_tests(tests, make_segment, NULL);
}
