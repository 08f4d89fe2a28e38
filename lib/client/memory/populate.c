/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/memory/populate.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/memory/maps.h"

int client_check_mapped(uintptr_t address, size_t length, bool writable)
{
	const uintptr_t end = address + length;
	struct maps maps;
	struct vma vma;
	const int error = maps_open(&maps);

	if (error)
		return error;
	while (address < end && maps_next(&maps, &vma)) {
		if (vma.end <= address)
			continue;
		if (vma.start > address || !(writable ? vma.writable : vma.readable))
			break;
		address = vma.end;
	}
	maps_close(&maps);
	return address < end ? -EFAULT : 0;
}

int client_populate(uintptr_t address, size_t length, bool writable)
{
	const int advice = writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
	const uintptr_t first = address & -(uintptr_t)getpagesize();

	if (address + length < address)
		return -EINVAL;
	if (length == 0 ||
	    TEMP_FAILURE_RETRY(madvise((void *)first, address + length - first, advice)) == 0)
		return 0;
	/* EINVAL means missing rights or unknown advice; only the second fails on no bytes too. */
	if (errno == EINVAL && madvise(NULL, 0, advice) < 0)
		return client_check_mapped(address, length, writable);
	return -EFAULT;
}
