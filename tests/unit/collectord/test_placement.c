/* The kernel is asked which node each ring has been given. Node 0 is the only one that is sure to
 * exist, so the others are made up as unknown or absent. */
#include <linux/mempolicy.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collectord/segment/allocate.h"
#include "tests/unit/unit.h"

static const int nodes[] = {0, 0, -1, 0, 1000, 1000, 0};
enum { CORES = sizeof nodes / sizeof *nodes, RING_SHIFT = 21, MARGIN = 64 << 10 };

static int node_of(uint32_t cpu)
{
    return nodes[cpu];
}

static void each_ring_prefers_the_node_of_its_core(void **state)
{
    struct shm_geometry geometry = {SHM_CLOCK_MONOTONIC, CORES, 1, 4, {0}};
    static struct shm_segment made, seen;
    const int fd = memfd_create("segment", 0);
    unsigned long mask[16];
    int mode;

    (void)state;
    if (syscall(SYS_get_mempolicy, &mode, mask, 1024ul, NULL, (long)MPOL_F_MEMS_ALLOWED) != 0 ||
        !(mask[0] & 1)) {
        puts("this kernel or container has no NUMA policies for node 0");
        skip();
    }
    memset(geometry.ring_shift, RING_SHIFT, CORES + 1);
    assert_int_equal(ftruncate(fd, (off_t)shm_geometry_size(&geometry)), 0);
    assert_int_equal(shm_segment_map_new(&made, fd, &geometry), 0);
    allocate_near_cores(&made, fd, node_of);

    /* Through another mapping, as a program has it. */
    assert_int_equal(shm_segment_map_new(&seen, fd, &geometry), 0);
    for (unsigned i = 0; i < 2 * CORES; i++) {
        const struct shm_ring_view *ring = &seen.rings[i / 2];

        assert_int_equal(syscall(SYS_get_mempolicy, &mode, mask, 1024ul,
                                 ring->data + i % 2 * (ring->mask - MARGIN), (long)MPOL_F_ADDR),
                         0);
        assert_int_equal(mode, nodes[i / 2] == 0 ? MPOL_PREFERRED : MPOL_DEFAULT);
        assert_int_equal(mask[0], nodes[i / 2] == 0);
    }
    shm_segment_unmap(&made);
    shm_segment_unmap(&seen);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_ring_prefers_the_node_of_its_core)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
