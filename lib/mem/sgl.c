/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/sgl.h"

#include <errno.h>
#include <rte_common.h>

#include "mem/access.h"

const struct ibv_sge *sgl_first_invalid(const struct sgl *sgl)
{
	struct mr_range range;

	for (uint32_t i = 0; i < sgl->count; i++) {
		if (sgl->list[i].length &&
		    !key_resolve(sgl->scope, &sgl->list[i], sgl->rights, &range))
			return &sgl->list[i];
	}
	return NULL;
}

uint32_t sgl_resolve(const struct sgl *sgl, uint32_t offset, uint32_t len, struct mr_range *range)
{
	for (uint32_t i = 0; i < sgl->count; i++) {
		const struct ibv_sge *element = &sgl->list[i];

		if (offset < element->length) {
			const struct ibv_sge run = {.addr = element->addr + offset,
						    .length =
							    RTE_MIN(len, element->length - offset),
						    .lkey = element->lkey};

			return key_resolve(sgl->scope, &run, sgl->rights, range) ? run.length : 0;
		}
		offset -= element->length;
	}
	return 0;
}

int sgl_read(const struct sgl *sgl, uint32_t offset, uint8_t *to, uint32_t len)
{
	while (len) {
		struct mr_range range;
		const uint32_t run = sgl_resolve(sgl, offset, len, &range);
		const struct iovec piece = {.iov_base = to, .iov_len = run};
		const int error = run ? mr_range_fault_in(&range, run, 0, false) : -EFAULT;

		if (error)
			return error;
		if (mr_range_mapped(&range))
			memcpy(to, mr_range_mapped(&range), run);
		else if (!address_space_read(mr_range_space(&range), mr_range_address(&range), run,
					     &piece, 1))
			return -EFAULT;
		offset += run;
		to += run;
		len -= run;
	}
	return 0;
}
