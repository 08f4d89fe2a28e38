/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory that two processes can map, and that neither can shrink under the other. */
#pragma once

#include <stddef.h>

/* Returns a sealed memfd of `size` zero bytes, or a negative errno. */
int abi_memory_create(const char *name, size_t size);

/* Maps all of such a file. Returns 0, -EPERM if an access to it could fault, or another errno. */
int abi_memory_map(int fd, void **base, size_t *size);

/* Makes and maps a file that others can only read. Returns its descriptor or a negative errno. */
int abi_memory_publish(const char *name, size_t size, void **base);

/*
 * A file of huge pages, already mapped, which abi_memory_map() can map just once more. Rounds
 * `size` up, and refuses less than half a page. Returns the descriptor or a negative errno.
 */
int abi_memory_create_huge(const char *name, size_t *size, void **base);
