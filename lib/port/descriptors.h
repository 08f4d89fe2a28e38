/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding the sockets that a driver has opened and does not show. */
#pragma once

#include <stdbool.h>

typedef bool descriptor_test_fn(int fd, const void *arg);

/* Lists up to `room` open descriptors that pass the test, lowest first, and returns how many. */
unsigned int descriptors_find(descriptor_test_fn *test, const void *arg, int *found,
			      unsigned int room);

/* Closes `*fd` if it is open, and sets it to -1. */
void descriptor_close(int *fd);
