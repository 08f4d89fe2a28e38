/* SPDX-License-Identifier: BSD-3-Clause */
/* An MPI allreduce of several sizes, up to 2 MiB, with every sum checked. */
#include <mpi.h>
#include <stdio.h>

#define COUNT_MAX (1 << 18)

static long terms[COUNT_MAX], sums[COUNT_MAX];

int main(int argc, char **argv)
{
	int rank, ranks;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	for (int count = 1; count <= COUNT_MAX; count *= 8) {
		for (long i = 0; i < count; i++)
			terms[i] = (i + count) * (rank + 1);
		MPI_Allreduce(terms, sums, count, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
		for (long i = 0; i < count; i++) {
			if (sums[i] != (i + count) * ranks * (ranks + 1) / 2) {
				printf("rank %d: sum %ld of %d is wrong\n", rank, i, count);
				MPI_Abort(MPI_COMM_WORLD, 1);
			}
		}
	}
	printf("rank %d of %d: all sums right\n", rank, ranks);
	return MPI_Finalize();
}
