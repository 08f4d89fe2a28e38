/* SPDX-License-Identifier: BSD-3-Clause */
/* Captures: each worker copies a device's frames into a ring that one client reads. */
#pragma once

struct request;
struct capture;

/* ABI_CAPTURE */
void capture_cmd_start(struct request *req);
void capture_stop(struct capture *capture);
