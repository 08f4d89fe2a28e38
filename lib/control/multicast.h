/* SPDX-License-Identifier: BSD-3-Clause */
/* UD multicast: the groups that a device has joined, and the QPs that are attached to each. */
#pragma once

#include "control/client.h"

void multicast_cmd_attach(struct request *req);
void multicast_cmd_detach(struct request *req);
bool multicast_is_attached(const struct dp_qp *dqp);
void multicast_detach_all(struct dp_qp *dqp);
