/* filling_jobs COUNT BYTES: so many processes in turn, each of which adds about BYTES to the trace.
 */
#include <corering.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FIELDS = 4, BYTES_PER_EVENT = 8 * FIELDS + 1 };

/* Values that do not compress fill a disk soonest. */
static void record(long bytes, uint64_t random)
{
    cr_kind kind = cr_define(CR_SHAPE_MARK, "a:uint b:uint c:uint d:uint");
    cr_name name = cr_intern("values"), job = cr_intern("job");
    cr_arg args[FIELDS];

    cr_begin(job);
    for (long i = 0; i < bytes / BYTES_PER_EVENT; i++) {
        for (int field = 0; field < FIELDS; field++) {
            random = random * 6364136223846793005u + 1442695040888963407u;
            args[field].u = random ^ random >> 32;
        }
        cr_emit(kind, name, args, FIELDS);
    }
    cr_end(job);
}

int main(int argc, char **argv)
{
    for (long i = 0; argc == 3 && i < strtol(argv[1], NULL, 10); i++) {
        pid_t child = fork();
        int status;

        if (child == 0) {
            record(strtol(argv[2], NULL, 10), i);
            exit(0);
        }
        if (child < 0 || waitpid(child, &status, 0) != child || status != 0)
            return 1;
    }
    return argc == 3 ? 0 : 2;
}
