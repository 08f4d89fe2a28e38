/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The wrapper for a device that receives more than RoCE. It gives the other frames to the host
 * interface or to the application that owns the device, or else drops them.
 */
#pragma once

#include "net/wrapper.h"

extern const struct port_wrapper_ops demux_ops;
