/* A user's own Kokkos tool, which prints what it is told. */
#include <inttypes.h>
#include <stdio.h>

struct space {
    char name[64];
};

static uint64_t next_id = 100;

void kokkosp_init_library(int sequence, uint64_t version, uint32_t devices, void *info)
{
    (void)devices, (void)info;
    printf("init %d %" PRIu64 "\n", sequence, version);
}

void kokkosp_finalize_library(void)
{
    puts("finalize");
}

void kokkosp_begin_parallel_for(const char *label, uint32_t device, uint64_t *id)
{
    (void)device;
    *id = next_id++;
    printf("for %s\n", label);
}

void kokkosp_end_parallel_for(uint64_t id)
{
    printf("end %" PRIu64 "\n", id);
}

void kokkosp_allocate_data(struct space space, const char *label, const void *address,
                           uint64_t bytes)
{
    (void)address;
    printf("allocate %s %s %" PRIu64 "\n", space.name, label, bytes);
}
