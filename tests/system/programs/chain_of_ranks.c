/* Runs so many ranks, one after the other. Each sends as many bytes as its number to the next. */
#include <corering.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    const int ranks = argc > 1 ? atoi(argv[1]) : 1;

    for (int rank = 0; rank < ranks; rank++) {
        if (fork() == 0) {
            cr_set_rank(rank);
            if (rank > 0)
                cr_receive(cr_intern("pass"),
                           &(struct cr_message){.peer = rank - 1, .bytes = rank - 1});
            cr_send(cr_intern("pass"), &(struct cr_message){.peer = rank + 1, .bytes = rank});
            return 0;
        }
        wait(NULL);
    }
    return 0;
}
