/* refuse_call io_uring_setup|io_uring_enter|rseq|perf_event_open EPERM|EACCES|kill COMMAND...
 * Runs the command under a filter like a container's. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    const unsigned call = strcmp(argv[1], "io_uring_setup") == 0   ? SYS_io_uring_setup
                          : strcmp(argv[1], "io_uring_enter") == 0 ? SYS_io_uring_enter
                          : strcmp(argv[1], "rseq") == 0           ? SYS_rseq
                                                                   : SYS_perf_event_open;
    const unsigned verdict =
        strcmp(argv[2], "kill") == 0
            ? SECCOMP_RET_KILL_PROCESS
            : SECCOMP_RET_ERRNO | (strcmp(argv[2], "EACCES") == 0 ? EACCES : EPERM);
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, verdict),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, filter}) == 0)
        execvp(argv[3], argv + 3);
    return 1;
}
