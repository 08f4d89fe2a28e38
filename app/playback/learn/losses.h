/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A capture made at the sender shows frames that never arrived. What the other end did next gives
 * them away. The last copy of something that was answered always counts as having arrived.
 */
#pragma once

#include "playback/learn/stream.h"

/* Each sets `lost`. The script is in the order of its turns. */
void losses_infer_stream(const struct stream *stream, const struct records *script);
void losses_infer_cm(const struct records *script);
