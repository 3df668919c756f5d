#include "collectord/segment/geometry.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "collectord/say.h"
#include "shm-layout/clock.h"

#define DEFAULT_RING_SIZE (8ull << 20)
#define DEFAULT_TOTAL (512ull << 20) /* Many cores share this much. */
#define MAX_SPARE_SIZE (1ull << 20)
#define MAX_SPARE_TOTAL (64ull << 20)
#define MIN_DEFAULT_SIZE (16ull << 10)

enum { MIN_SPARES = 4, ADDRESS_SPACE_PARTS = 64 };

static uint32_t core_count(void)
{
    long count = sysconf(_SC_NPROCESSORS_CONF);

    return count < 1 ? 1 : count > SHM_MAX_CORES ? SHM_MAX_CORES : (uint32_t)count;
}

/* Without rseq, each running thread wants one, and so do a few that are pre-empted. */
static uint32_t spare_count(uint32_t cores)
{
    return MIN(MAX(cores + cores / 4 + 2, MIN_SPARES), SHM_MAX_SPARE_RINGS);
}

/* Programs that share our limit on address space must have nearly all of it to themselves. */
static uint64_t default_total(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur / ADDRESS_SPACE_PARTS < DEFAULT_TOTAL)
        return limit.rlim_cur / ADDRESS_SPACE_PARTS;
    return DEFAULT_TOTAL;
}

/* 0 where the config leaves it open. */
static uint64_t configured_size(const struct config *config, uint32_t core)
{
    for (size_t i = config->rings.per_core_count; i-- > 0;) {
        const struct config_core_size *entry = &config->rings.per_core[i];

        if (units_ranges_hold(entry->cores.items, entry->cores.count, core))
            return entry->size;
    }
    return config->rings.size;
}

static void size_rings(const struct config *config, uint64_t default_size,
                       struct shm_geometry *geometry)
{
    uint64_t spare_size = config->rings.size ? config->rings.size : default_size;

    while (spare_size > MAX_SPARE_SIZE || spare_size * geometry->spare_count > MAX_SPARE_TOTAL)
        spare_size /= 2;
    for (uint32_t i = 0; i < geometry->core_count; i++)
        geometry->ring_shift[i] = __builtin_ctzll(configured_size(config, i) ?: default_size);
    for (uint32_t i = 0; i < geometry->spare_count; i++)
        geometry->ring_shift[geometry->core_count + i] = __builtin_ctzll(spare_size);
}

static void warn_of_absent_cores(const struct config *config, uint32_t cores)
{
    for (size_t i = 0; i < config->rings.per_core_count; i++)
        for (size_t j = 0; j < config->rings.per_core[i].cores.count; j++)
            if (config->rings.per_core[i].cores.items[j].last >= cores) {
                say("rings.per_core names core %u, but this host has cores 0-%u",
                    config->rings.per_core[i].cores.items[j].last, cores - 1);
                return;
            }
}

void geometry_choose(const struct config *config, uint64_t available, struct shm_geometry *geometry)
{
    uint32_t cores = core_count();
    uint64_t size = DEFAULT_RING_SIZE;
    bool counter = !config->rings.force_monotonic_clock && shm_counter_is_trusted((char[64]){0});

    *geometry = (struct shm_geometry){
        .clock = counter ? SHM_CLOCK_COUNTER : SHM_CLOCK_MONOTONIC,
        .core_count = cores,
        .spare_count = spare_count(cores),
    };
    warn_of_absent_cores(config, cores);
    while (size * cores > default_total() && size > MIN_DEFAULT_SIZE)
        size /= 2;

    /* Where it is ours to choose, half is left for the program: MPI needs /dev/shm too. */
    uint64_t budget = config->rings.size ? available : available / 2, wanted = size;
    for (size_rings(config, size, geometry); shm_geometry_size(geometry) > budget;
         size_rings(config, size, geometry)) {
        bool rings_can_shrink = !config->rings.size && size > MIN_DEFAULT_SIZE;
        bool rings_dominate = size * cores >= DEFAULT_RING_SIZE / 2 >> geometry->table_shift;

        if (rings_can_shrink && (rings_dominate || geometry->table_shift == SHM_MAX_TABLE_SHIFT))
            size /= 2;
        else if (geometry->table_shift < SHM_MAX_TABLE_SHIFT)
            geometry->table_shift++;
        else
            return;
    }
    if (size < wanted || geometry->table_shift)
        say(SHM_DIRECTORY " has only %s free: using rings of %s, %u names and %u threads",
            units_size(available).text, units_size(config->rings.size ?: size).text,
            SHM_MAX_NAMES >> geometry->table_shift, SHM_MAX_THREADS >> geometry->table_shift);
}

bool geometry_suits(const struct config *config, const struct shm_geometry *geometry)
{
    for (uint32_t i = 0; i < geometry->core_count; i++) {
        uint64_t size = configured_size(config, i);

        if (size && size != 1ull << geometry->ring_shift[i])
            return false;
    }
    return !config->rings.force_monotonic_clock || geometry->clock == SHM_CLOCK_MONOTONIC;
}

int geometry_node_of(uint32_t cpu)
{
    char path[64];
    int node = -1;

    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%u", cpu);
    DIR *directory = opendir(path);
    if (!directory)
        return -1;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (strncmp(entry->d_name, "node", 4) == 0)
            node = (int)strtol(entry->d_name + 4, NULL, 10);
    closedir(directory);
    return node;
}
