/* family GENERATIONS: a process with a line of so many descendants. Each records one span. */
#include <corering.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    for (int left = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0;; left--) {
        {
            CR_SCOPE("step");
            usleep(1000);
        }
        if (left == 0 || fork() != 0)
            break;
    }
    wait(NULL);
    return 0;
}
