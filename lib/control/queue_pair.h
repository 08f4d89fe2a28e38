/* SPDX-License-Identifier: BSD-3-Clause */
/* Creating, changing and destroying a client's QPs from the control thread. */
#pragma once

#include "control/client.h"

/* Gives a zeroed QP its worker and its number, and lets packets reach it. */
void qp_install(struct dp_qp *dqp, const struct client *client, struct qp_config config);

/* Afterwards no worker refers to the QP. */
void qp_withdraw(struct dp_qp *dqp);

void qp_cmd_create(struct request *req);
void qp_cmd_modify(struct request *req);
void qp_cmd_query(struct request *req);
