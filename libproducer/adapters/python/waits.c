#include "libproducer/adapters/python/waits.h"

#include <string.h>

#include "libproducer/adapters/common/adapter.h"

static const struct {
    const char *file, *qualified;
    enum cr_activity activity;
} functions[] = {
    {"threading.py", "Condition.wait", CR_WAITING}, /* Also events, queues and futures. */
    {"threading.py", "Thread.join", CR_WAITING},
    {"selectors.py", "EpollSelector.select", CR_WAITING},
    {"selectors.py", "SelectSelector.select", CR_WAITING},
    {"selectors.py", "_PollLikeSelector.select", CR_WAITING},
    {"subprocess.py", "Popen._wait", CR_WAITING},
    {"multiprocessing/popen_fork.py", "Popen.poll", CR_WAITING},
    {"multiprocessing/synchronize.py", "SemLock.__enter__", CR_WAITING},
    {"multiprocessing/connection.py", "Connection._recv", CR_WAITING},
    {"multiprocessing/resource_tracker.py", "main", CR_IDLE},
    /* These threads of pools wait in C for a task, and then call what follows. */
    {"multiprocessing/pool.py", "Pool._handle_tasks", CR_IDLE},
    {"multiprocessing/pool.py", "Pool._guarded_task_generation", CR_WORKING},
    {"multiprocessing/connection.py", "_ConnectionBase.send", CR_COMMUNICATING},
    {"concurrent/futures/thread.py", "_worker", CR_IDLE},
    {"concurrent/futures/thread.py", "_WorkItem.run", CR_WORKING},
};

enum cr_activity activity_of_function(const char *file, const char *qualified)
{
    for (size_t i = 0; i < COUNT(functions); i++) {
        if (strcmp(functions[i].file, file) == 0 && strcmp(functions[i].qualified, qualified) == 0)
            return functions[i].activity;
    }
    return CR_UNCLASSIFIED;
}
