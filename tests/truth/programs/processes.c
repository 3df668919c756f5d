/* One stage of a shell's pipeline, whose number is the argument, or a parent with its children. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "plan.h"

/* As much as a pipe holds, so that a slow stage holds back those before it. */
static char block[65536];

static void read_block(void)
{
    for (size_t done = 0; done < sizeof block;) {
        ssize_t got = read(STDIN_FILENO, block + done, sizeof block - done);

        require(got > 0, "read");
        done += got;
    }
}

static void work(int worker)
{
    worker_begin(worker);
    for (int step = 0; step < plan.steps; step++) {
        if (style_is("pipeline") && worker > 0)
            read_block();
        worker_step(worker, step);
        if (style_is("pipeline") && worker + 1 < plan.workers)
            require(write(STDOUT_FILENO, block, sizeof block) == sizeof block, "write");
    }
    worker_end(worker);
}

int main(int count, char **words)
{
    plan_read();
    if (count > 1) {
        work((int)strtol(words[1], NULL, 10));
        return 0;
    }
    for (int worker = 0; worker < plan.workers; worker++) {
        pid_t child = fork();

        require(child >= 0, "fork");
        if (child == 0) {
            work(worker);
            return 0;
        }
    }
    while (wait(NULL) > 0)
        continue;
    return 0;
}
