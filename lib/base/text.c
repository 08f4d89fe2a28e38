/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/text.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#define TEXT_WIDTH_MAX 512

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

void text_make_utf8(char *text)
{
	for (unsigned char *c = (unsigned char *)text; *c; c += sequence_length(c)) {
		if (*c >= 0x80 && sequence_length(c) == 1)
			*c = '?';
	}
}

void text_clean_name(char *name)
{
	unsigned char *last = (unsigned char *)name;

	for (unsigned char *c = last; *c; c++) {
		if ((*c & 0xc0) != 0x80)
			last = c;
	}
	if (*last >= 0xc0 && sequence_length(last) == 1)
		*last = '\0';
	text_make_utf8(name);
	abi_make_printable(name);
}

size_t text_width(const char *text)
{
	static _Thread_local locale_t utf8;
	wchar_t wide[TEXT_WIDTH_MAX];
	locale_t before;
	size_t count;
	int width;

	if (!utf8)
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	before = uselocale(utf8);
	count = mbstowcs(wide, text, TEXT_WIDTH_MAX);
	width = count < TEXT_WIDTH_MAX ? wcswidth(wide, count) : -1;
	uselocale(before);
	return width < 0 ? strlen(text) : (size_t)width;
}
