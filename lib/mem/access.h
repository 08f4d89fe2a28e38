/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks an access to registered memory, and explains one that has failed. */
#pragma once

#include "mem/keys.h"

#define ACCESS_TEXT_MAX 160

/* Checks key, domain, range, rights and holes. Only remote rights reach through a window. */
bool key_resolve(const struct key_scope *scope, const struct ibv_sge *sge, uint32_t rights,
		 struct mr_range *range);

/* What follows the name of the access in a sentence: "is outside region ...". Returns `text`. */
const char *access_explain(const struct key_scope *scope, const struct ibv_sge *sge,
			   uint32_t rights, char text[ACCESS_TEXT_MAX]);

const char *access_flag_name(uint32_t right);
