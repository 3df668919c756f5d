/* many_jobs FIRST COUNT: so many processes in turn, each a job of its own with ten spans. */
#include <corering.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;

    const long first = strtol(argv[1], NULL, 10), count = strtol(argv[2], NULL, 10);
    for (long job = first; job < first + count; job++) {
        int status = 0;
        const pid_t child = fork();

        if (child == 0) {
            cr_set_job((uint32_t)job);
            for (int i = 0; i < 10; i++) {
                CR_SCOPE("step");
            }
            exit(0);
        }
        if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
            return 1;
    }
    return 0;
}
