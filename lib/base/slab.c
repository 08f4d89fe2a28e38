/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/slab.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

int stock_init(struct stock *stock, size_t block_size, size_t block_count)
{
	void *base = mmap(NULL, block_count * block_size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (base == MAP_FAILED)
		return -ENOMEM;
	*stock = (struct stock){.base = base, .block_size = block_size, .block_count = block_count};
	return 0;
}

void stock_fini(struct stock *stock)
{
	if (stock->base)
		munmap(stock->base, stock->block_count * stock->block_size);
}

void *stock_borrow(struct stock *stock)
{
	void *block = stock->free_list;

	if (stock->borrowed == stock->block_count)
		return NULL;
	stock->borrowed++;
	if (!block)
		return stock->base + stock->touched++ * stock->block_size;
	memcpy(&stock->free_list, block, sizeof(stock->free_list));
	__builtin_prefetch(stock->free_list);
	return block;
}

void stock_return(struct stock *stock, void *block)
{
	memcpy(block, &stock->free_list, sizeof(stock->free_list));
	stock->free_list = block;
	stock->borrowed--;
}
