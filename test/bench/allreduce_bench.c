/* SPDX-License-Identifier: BSD-3-Clause */
/* allreduce_bench BYTES COUNT: rank 0 prints the mean microseconds of a checked MPI_Allreduce. */
#include <err.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define TERMS_MAX (1 << 20)

static long terms[TERMS_MAX], sums[TERMS_MAX];

int main(int argc, char **argv)
{
	const int len = argc == 3 ? (int)strtol(argv[1], NULL, 10) / (int)sizeof(long) : 0;
	const int count = argc == 3 ? (int)strtol(argv[2], NULL, 10) : 0;
	double start = 0;
	int rank, ranks;

	if (len < 1 || len > TERMS_MAX || count < 1)
		errx(2, "usage: allreduce_bench BYTES COUNT");
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	for (int i = 0; i < len; i++)
		terms[i] = i;
	/* The first tenth makes the connections and registers the buffers, and is not timed. */
	for (int round = -count / 10; round < count; round++) {
		if (round == 0)
			start = MPI_Wtime();
		terms[0] = round;
		MPI_Allreduce(terms, sums, len, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
		if (sums[0] != (long)round * ranks)
			errx(1, "round %d has a wrong sum", round);
	}
	if (rank == 0)
		printf("%.2f\n", (MPI_Wtime() - start) * 1e6 / count);
	for (int i = 1; i < len; i++) {
		if (sums[i] != (long)i * ranks)
			errx(1, "sum %d is wrong", i);
	}
	return MPI_Finalize();
}
