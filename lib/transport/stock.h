/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Blocks that a QP borrows only while it needs one, so that an idle QP stays small. There is
 * address space for every QP's, so borrowing never fails; only as many as were ever out at once
 * take memory.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct stock {
	uint8_t *base;
	size_t block_size;
	size_t used;
	void *free_list;
};

/* Returns 0 or -ENOMEM. */
int stock_init(struct stock *stock, size_t block_size);
void stock_fini(struct stock *stock);

/* The block holds whatever its last user left. */
void *stock_borrow(struct stock *stock);
void stock_return(struct stock *stock, void *block);
