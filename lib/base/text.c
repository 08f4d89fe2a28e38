/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/text.h"

#include <stddef.h>

/* The length of the well-formed UTF-8 sequence at `c` (Unicode, table 3-7), or else 1. */
static size_t sequence_length(const unsigned char *c)
{
	const size_t len = c[0] < 0xe0 ? 2 : c[0] < 0xf0 ? 3 : 4;

	if (c[0] < 0xc2 || c[0] > 0xf4 || (c[0] == 0xe0 && c[1] < 0xa0) ||
	    (c[0] == 0xed && c[1] > 0x9f) || (c[0] == 0xf0 && c[1] < 0x90) ||
	    (c[0] == 0xf4 && c[1] > 0x8f))
		return 1;
	for (size_t i = 1; i < len; i++) {
		if ((c[i] & 0xc0) != 0x80)
			return 1;
	}
	return len;
}

void abi_make_printable(char *text)
{
	for (unsigned char *c = (unsigned char *)text; *c; c += sequence_length(c)) {
		if (c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0)
			c[0] = c[1] = '?';
		else if (*c < ' ' || (*c >= 0x7f && *c < 0xa0))
			*c = '?';
	}
}
