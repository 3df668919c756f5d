/* How a process was started, as its slot says. */
#ifndef SHM_LAYOUT_LAUNCH_H
#define SHM_LAYOUT_LAUNCH_H

struct shm_launch {
    char scheduler_id[48];
    char arguments[208]; /* Without the program, joined by blanks. Empty unless the config asks. */
};

#endif
