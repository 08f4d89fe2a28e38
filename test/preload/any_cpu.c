/* SPDX-License-Identifier: BSD-3-Clause */
/* Pins no thread, so that --cores can name more CPUs than the machine has. */
#include <pthread.h>

int pthread_attr_setaffinity_np(pthread_attr_t *attributes, size_t size, const cpu_set_t *cpus)
{
	(void)attributes;
	(void)size;
	(void)cpus;
	return 0;
}
