/* hold_spare_rings SESSION: claims all spare rings that can be claimed, as stopped threads would.
 */
#include "shm-layout/segment.h"

#define NO_PROCESS 0xffff

int main(int argc, char **argv)
{
    static struct shm_segment segment;

    if (argc != 2 || shm_segment_map(&segment, shm_segment_open(argv[1], 0)) != 0)
        return 1;
    for (uint32_t i = segment.geometry.core_count; i < segment.ring_count - 1; i++)
        atomic_store(&segment.rings[i].ring->owner, SHM_OWNER(NO_PROCESS, 0));
    return 0;
}
