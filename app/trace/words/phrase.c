/* SPDX-License-Identifier: BSD-3-Clause */
#include "trace/words/phrase.h"

#include <stdarg.h>
#include <stdio.h>

#include "wire/opcode.h"

struct phrase phrase(const char *format, ...)
{
	struct phrase result;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(result.text, sizeof(result.text), format, arguments);
	va_end(arguments);
	return result;
}

struct phrase phrase_host(const struct ip_addr *addr)
{
	struct phrase result;

	ip_format(addr, result.text);
	return result;
}

struct phrase phrase_duration(uint64_t ns)
{
	if (ns < 999500)
		return phrase("%.3g us", (double)ns / 1e3);
	if (ns < 999500000)
		return phrase("%.3g ms", (double)ns / 1e6);
	return phrase("%.2f s", (double)ns / 1e9);
}

struct phrase phrase_count(uint64_t count, const char *noun)
{
	return phrase("%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
}

struct phrase phrase_opcode(uint8_t opcode)
{
	static const char *const services[] = {
		"RC", "UC", "RD or Mellanox DC", "UD", "reserved", "XRC", "vendor", "vendor"};

	if (opcode_table[opcode].name)
		return phrase("%s", opcode_table[opcode].name);
	return phrase("0x%02x (%s)", opcode, services[opcode >> 5]);
}
