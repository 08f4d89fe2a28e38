/* SPDX-License-Identifier: BSD-3-Clause */
/* Captures: each worker copies a device's frames into a ring that one client reads. */
#pragma once

struct call;
struct capture;

/* ABI_CAPTURE */
void capture_serve_start(struct call *call);
void capture_stop(struct capture *capture);
