/* SPDX-License-Identifier: BSD-3-Clause */
/* Creating, changing and destroying a client's QPs from the control thread. */
#pragma once

#include "control/client.h"

void qp_cmd_create(struct request *req);
void qp_cmd_modify(struct request *req);
void qp_cmd_query(struct request *req);
