/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A simulation makes thousands of transports, and each reserves gigabytes of addresses. QEMU 7
 * keeps a record of every page that was ever mapped, so the linker routes slabs through here for
 * reuse.
 */
#include "base/slab.h"

#define SPARES_MAX 1024

int fresh_slab_init(struct slab *slab, size_t size, size_t count) __asm__("__real_slab_init");
void fresh_slab_fini(struct slab *slab) __asm__("__real_slab_fini");
int spare_slab_init(struct slab *slab, size_t size, size_t count) __asm__("__wrap_slab_init");
void spare_slab_fini(struct slab *slab) __asm__("__wrap_slab_fini");

static struct slab spares[SPARES_MAX];
static unsigned int spare_count;

int spare_slab_init(struct slab *slab, size_t size, size_t count)
{
	for (struct slab *spare = spares; spare < spares + spare_count; spare++) {
		if (spare->block_size == size && spare->block_count == count) {
			*slab = *spare;
			*spare = spares[--spare_count];
			return 0;
		}
	}
	return fresh_slab_init(slab, size, count);
}

void spare_slab_fini(struct slab *slab)
{
	if (slab->in_use || spare_count == SPARES_MAX)
		fresh_slab_fini(slab);
	else
		spares[spare_count++] = *slab;
}
