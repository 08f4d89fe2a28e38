/* SPDX-License-Identifier: BSD-3-Clause */
/* Printing findings, and keeping count of the bad ones. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "doctor.h"

#define LINE_BYTES 1024

static unsigned int failures;

__attribute__((format(printf, 2, 0))) static void
format_plain(char line[LINE_BYTES], const char *format, va_list arguments)
{
	vsnprintf(line, LINE_BYTES, format, arguments);
	abi_make_printable(line);
}

void report(enum verdict verdict, const char *check, const char *format, ...)
{
	static const char *const words[] = {"ok", "note", "FAIL"};
	char line[LINE_BYTES];
	va_list arguments;
	char *cure = NULL;

	va_start(arguments, format);
	format_plain(line, format, arguments);
	va_end(arguments);
	for (char *next = line; (next = strstr(next, "; ")); next++)
		cure = next;
	if (cure)
		*cure = '\0';
	printf("  %-5s %-11s %s\n", words[verdict], check, line);
	if (cure)
		printf("  %-17s -> %s\n", "", cure + 2);
	fflush(stdout);
	failures += verdict == VERDICT_FAIL;
}

void report_heading(const char *format, ...)
{
	char line[LINE_BYTES];
	va_list arguments;

	va_start(arguments, format);
	format_plain(line, format, arguments);
	va_end(arguments);
	puts(line);
}

int report_end(void)
{
	if (failures)
		printf("\nFound %u problem%s.\n", failures, failures == 1 ? "" : "s");
	else
		puts("\nFound no problem.");
	return failures || fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
