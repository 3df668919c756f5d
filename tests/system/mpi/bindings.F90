! Built with -DHEADER (mpif.h), -DMODULE (use mpi) or -DF08 (use mpi_f08). For two ranks.
program bindings
#if defined(F08)
    use mpi_f08
    implicit none
    type(MPI_Comm) :: comm
    type(MPI_Request) :: requests(2)
#elif defined(MODULE)
    use mpi
    implicit none
    integer :: comm, requests(2)
#else
    implicit none
    include 'mpif.h'
    integer :: comm, requests(2)
#endif
    integer :: rank, error, which, sent(3), got(3), total(1)

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, comm, error)
    sent = rank + 1
    requests(1) = MPI_REQUEST_NULL
    call MPI_Irecv(got, 3, MPI_INTEGER, MPI_ANY_SOURCE, 7, comm, requests(2), error)
    call MPI_Send(sent, 2, MPI_INTEGER, rank, 7, comm, error)
    call MPI_Waitany(2, requests, which, MPI_STATUS_IGNORE, error)
    total = got(2)
    call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, comm, error)
    if (rank == 0) print '(a, i0)', 'total ', total(1)
    call MPI_Finalize(error)
end program
