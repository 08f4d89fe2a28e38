/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/stock.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "abi/limits.h"

int stock_init(struct stock *stock, size_t block_size)
{
	void *base = mmap(NULL, LIMIT_QP * block_size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (base == MAP_FAILED)
		return -ENOMEM;
	*stock = (struct stock){.base = base, .block_size = block_size};
	return 0;
}

void stock_fini(struct stock *stock)
{
	if (stock->base)
		munmap(stock->base, LIMIT_QP * stock->block_size);
}

void *stock_borrow(struct stock *stock)
{
	void *block = stock->free_list;

	if (!block)
		return stock->base + stock->used++ * stock->block_size;
	memcpy(&stock->free_list, block, sizeof(stock->free_list));
	return block;
}

void stock_return(struct stock *stock, void *block)
{
	memcpy(block, &stock->free_list, sizeof(stock->free_list));
	stock->free_list = block;
}
