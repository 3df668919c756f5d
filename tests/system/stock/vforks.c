/* Allocates 1 byte before a vfork(), 2 in its child, 3 after it, and 4 in the child of a fork(). */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void allocate(size_t size)
{
    void *volatile block = malloc(size);

    free(block);
}

/* NOLINTBEGIN(clang-analyzer-unix.Vfork): shells do this too. */
static int vfork_and_allocate(void)
{
    int status;

    if (vfork() == 0) {
        allocate(2);
        _exit(7);
    }
    return wait(&status) > 0 && WEXITSTATUS(status) == 7;
}
/* NOLINTEND(clang-analyzer-unix.Vfork) */

int main(void)
{
    allocate(1);
    int fine = vfork_and_allocate();
    allocate(3);
    fine &= vfork_and_allocate();
    if (fork() == 0) {
        allocate(4);
        _exit(0);
    }
    return !(wait(NULL) > 0 && fine);
}
