/* Three ranks use collectives, communicators, a window and a file (the argument). */
#include <assert.h>
#include <mpi.h>
#include <stddef.h>

static int in[64], out[64], rank;
static const int counts[] = {1, 2, 3}, places[] = {0, 8, 16};

/* On a communicator in reverse order, so its root 0 is world rank 2. */
static void volumes(MPI_Comm comm)
{
    const MPI_Datatype types[] = {MPI_CHAR, MPI_SHORT, MPI_INT};
    int own = 2 - rank, same[] = {own + 1, own + 1, own + 1};
    const MPI_Datatype own_types[] = {types[own], types[own], types[own]};
    MPI_Request request;

    /* What MPI ignores on a rank is null there. */
    MPI_Datatype at_root = own == 0 ? MPI_INT : MPI_DATATYPE_NULL;
    MPI_Datatype elsewhere = own == 0 ? MPI_DATATYPE_NULL : MPI_INT;
    const int *root_counts = own == 0 ? counts : NULL, *root_places = own == 0 ? places : NULL;

    MPI_Barrier(comm);
    MPI_Bcast(out, 5, MPI_INT, 0, comm);
    MPI_Reduce(in, out, 2, MPI_INT, MPI_SUM, 0, comm);
    MPI_Allreduce(MPI_IN_PLACE, out, 3, MPI_INT, MPI_SUM, comm);
    MPI_Scan(in, out, 1, MPI_INT, MPI_SUM, comm);
    MPI_Gather(own == 0 ? MPI_IN_PLACE : in, 2, elsewhere, out, 2, at_root, 0, comm);
    MPI_Gatherv(in, own + 1, MPI_INT, out, root_counts, root_places, at_root, 0, comm);
    MPI_Scatter(in, 1, at_root, own == 0 ? MPI_IN_PLACE : out, 1, elsewhere, 0, comm);
    MPI_Scatterv(in, root_counts, root_places, at_root, out, own + 1, MPI_INT, 0, comm);
    MPI_Allgather(in, 1, MPI_INT, out, 1, MPI_INT, comm);
    MPI_Allgatherv(MPI_IN_PLACE, 9, MPI_DATATYPE_NULL, out, counts, places, MPI_INT, comm);
    MPI_Alltoall(MPI_IN_PLACE, 9, MPI_DATATYPE_NULL, out, 2, MPI_INT, comm);
    MPI_Alltoallv(in, counts, places, MPI_INT, out, same, places, MPI_INT, comm);
    MPI_Alltoallw(in, counts, places, types, out, same, (int[]){0, 16, 32}, own_types, comm);
    MPI_Reduce_scatter(in, out, counts, MPI_INT, MPI_SUM, comm);
    MPI_Reduce_scatter_block(in, out, 2, MPI_INT, MPI_SUM, comm);
    MPI_Ibcast(out, 1, MPI_INT, 1, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Igatherv(in, own + 1, MPI_INT, out, counts, places, MPI_INT, 0, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void use(MPI_Comm comm)
{
    if (comm != MPI_COMM_NULL) {
        MPI_Barrier(comm);
        MPI_Comm_free(&comm);
    }
}

/* World rank 0 is on one side, and ranks 1 and 2 are on the other. */
static void intercommunicator(void)
{
    MPI_Comm side, inter, made;

    MPI_Comm_split(MPI_COMM_WORLD, rank > 0, 0, &side);
    MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, rank == 0, 5, &inter);
    MPI_Bcast(out, 7, MPI_INT, (int[]){1, MPI_PROC_NULL, MPI_ROOT}[rank], inter);
    if (rank == 0)
        MPI_Send(in, 1, MPI_INT, 1, 9, inter);
    if (rank == 2)
        MPI_Recv(out, 1, MPI_INT, MPI_ANY_SOURCE, 9, inter, MPI_STATUS_IGNORE);
    MPI_Intercomm_merge(inter, rank == 0, &made);
    use(made);
    use(inter);
    use(side);
}

static void constructors(void)
{
    MPI_Group world, pair;
    MPI_Request request;
    MPI_Comm made;

    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 2, (int[]){2, 1}, &pair);
    for (int twice = 0; twice < 2; twice++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &made);
        use(made);
        if (rank > 0) {
            MPI_Comm_create_group(MPI_COMM_WORLD, pair, 3, &made);
            use(made);
        }
    }
    MPI_Comm_create(MPI_COMM_WORLD, pair, &made);
    use(made);
    MPI_Comm_idup(MPI_COMM_WORLD, &made, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    use(made);
    MPI_Cart_create(MPI_COMM_WORLD, 1, (int[]){3}, (int[]){1}, 0, &made);
    MPI_Neighbor_allgather(in, 1, MPI_INT, out, 1, MPI_INT, made);
    use(made);
    MPI_Cart_create(MPI_COMM_WORLD, 1, (int[]){3}, (int[]){0}, 0, &made);
    MPI_Neighbor_alltoall(in, 1, MPI_INT, out, 1, MPI_INT, made);
    MPI_Exscan(in, out, 1, MPI_INT, MPI_SUM, made);
    use(made);
    MPI_Barrier(MPI_COMM_SELF);
}

static void window_and_file(MPI_Comm comm, const char *path)
{
    MPI_Win window;
    MPI_File file;
    MPI_Request request;
    int *shared;

    MPI_Win_allocate(sizeof out, sizeof *out, MPI_INFO_NULL, comm, &shared, &window);
    MPI_Win_fence(0, window);
    if (rank == 0)
        MPI_Put((int[]){41, 42}, 2, MPI_INT, 0, 0, 2, MPI_INT, window);
    MPI_Win_fence(0, window);
    assert(rank != 2 || shared[1] == 42);
    MPI_Win_free(&window);

    MPI_File_open(comm, path, MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, 3 * rank, &"aaabbbccc"[3 * rank], 3, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_close(&file);

    /* The first read runs into the end of the file. */
    MPI_File_open(comm, path, MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    MPI_File_read_at(file, 4, out, 8, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_iread_at(file, 1, out, 8, MPI_CHAR, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

int main(int argc, char **argv)
{
    MPI_Comm reversed;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    volumes(reversed);
    intercommunicator();
    constructors();
    window_and_file(reversed, argv[1]);
    return MPI_Finalize();
}
