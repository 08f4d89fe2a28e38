/* SPDX-License-Identifier: BSD-3-Clause */
/* Creating, changing and destroying a client's QPs from the control thread. */
#pragma once

#include "control/client.h"

void qp_serve_create(struct call *call);
void qp_serve_modify(struct call *call);
void qp_serve_query(struct call *call);
