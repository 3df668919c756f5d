/* A library like no MPI that is known. Its main() exits with 0 if all its arguments arrive. */
#include <stdio.h>
#include <stdlib.h>

int MPI_Sendrecv(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j,
                 long k, long l);
int PMPI_Get_library_version(char *text, int *length);

int PMPI_Get_library_version(char *text, int *length)
{
    *length = sprintf(text, "%.100s", getenv("STRANGER_VERSION"));
    return 0;
}

__attribute__((noinline, weak)) int MPI_Sendrecv(long a, long b, long c, long d, long e, long f,
                                                 long g, long h, long i, long j, long k, long l)
{
    return (int)((a + b + c + d + e + f + g + h + i + j + k) * (l >> 40));
}

int main(void)
{
    return MPI_Sendrecv(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 2l << 40) != 132;
}
