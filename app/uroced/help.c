/* SPDX-License-Identifier: BSD-3-Clause */
/* uroced --help, from the table of options. */
#include "help.h"

#include <stdio.h>

#include "engine/option_table.h"

#define HELP_COLUMN 28

static const char opening[] = "Usage: uroced [OPTION]... [-- EAL ARGUMENTS]\n"
			      "An RDMA NIC in software. Programs reach it with `uroce run`.\n";

static const char closing[] =
	"\n"
	"The other options are also keys of the configuration file, as in `mtu = 4200`,\n"
	"and flags override it. The default file is " DEFAULT_CONFIG ".\n"
	"\n"
	"Examples:\n"
	"  uroced --port udp:eth0\n"
	"  uroced --port memif:/tmp/link --ip 192.0.2.1/24 --socket /tmp/a.sock\n"
	"  uroced --port pci:0000:3b:00.0 --ip 192.0.2.1/24 --cores 2,3 --busy-poll\n"
	"  uroced --config new.conf --check\n";

static void print_option(const struct option_row *option)
{
	int column = printf("  --%s %s", option->name, option->argument ? option->argument : "");

	if (column >= HELP_COLUMN) {
		putchar('\n');
		column = 0;
	}
	printf("%*s", HELP_COLUMN - column, "");
	for (const char *c = option->help; *c; c++)
		printf("%c%*s", *c, *c == '\n' ? HELP_COLUMN : 0, "");
	putchar('\n');
}

void help_print(void)
{
	fputs(opening, stdout);
	for (const struct option_row *option = option_table; option->name; option++) {
		if (option->heading)
			printf("\n%s:\n", option->heading);
		print_option(option);
	}
	fputs(closing, stdout);
}
