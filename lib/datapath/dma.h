/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Regions that a NIC sends from. Their whole pages get a second mapping, to which only frames are
 * attached, so that its references tell when the NIC has let go. For the control thread.
 */
#pragma once

#include "datapath/device.h"
#include "mem/mapping.h"

/* Whether a region of mapped memory of this length is worth mapping for the device. */
bool dma_is_wanted(const struct dp_device *device, uint64_t length);

/*
 * Sets the `dma` of a borrowed mapping. `segment` holds its memory, or is NULL. Returns NULL if the
 * port refuses, and payloads are then copied.
 */
struct dma_range *dma_map(struct dp_device *device, struct mapping *mapping,
			  struct mapping *segment);

/*
 * Once no round can still make frames from the mapping. Drops those that wait for the port, makes
 * the NIC give back the rest, and unmaps. It calls workers.
 */
void dma_unmap(struct dp_device *device, struct dma_range *range);

/* After the port has closed. */
void dma_close(struct dp_device *device);
