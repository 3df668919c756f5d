/* A thread that puts a link in the segment's place as soon as it is removed. */
#ifndef COLLECTORD_SEGMENT_KEEPER_H
#define COLLECTORD_SEGMENT_KEEPER_H

#include <pthread.h>

#include "shm-layout/segment.h"

struct keeper {
    char path[SHM_PATH_SIZE];
    int fd;
    pthread_t thread;
    _Atomic bool is_wanted;
};

void keeper_start(struct keeper *keeper, const char *session, int fd);

/* Also removes its link. It does nothing to one that is not running. */
void keeper_stop(struct keeper *keeper);

#endif
