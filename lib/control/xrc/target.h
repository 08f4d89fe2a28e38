/* SPDX-License-Identifier: BSD-3-Clause */
/* XRC target QPs. One belongs to its domain, and lasts while any client has a handle for it. */
#pragma once

#include "control/xrc/domain.h"

void xrc_target_cmd_open(struct request *req);

/* For an SRQ that has left the device's table. Afterwards no worker refers to it. */
void xrc_targets_forget(const struct device *device, const struct xrcd *xrcd,
			const struct xrc_srq *srq);
