/* SPDX-License-Identifier: BSD-3-Clause */
/* The program behind `uroce doctor`. It links the engine, to judge options as uroced would. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "net/port.h"
#include "port/drivers.h"

/* A device that a daemon runs, or that one would run with the options given. */
struct target {
	const char *name;
	const char *spec;
	const struct port_driver *driver;
	const struct port_config *planned; /* NULL if it runs */
	unsigned int ifindex;		   /* of its kernel interface; 0 for none */
	uint32_t mtu;			   /* of Ethernet; 0 if it is not known */

	/* Of one that is planned. */
	int refusal; /* what uroced's own checks give: 0 or a negative errno */
	struct error why;
	bool is_for_service; /* it is from the system's configuration file */

	/* Of one that runs. */
	bool link_up;
	const char *impairment; /* or NULL */
};

enum verdict {
	VERDICT_OK,
	VERDICT_NOTE, /* worth knowing, or can't be told */
	VERDICT_FAIL,
};

/* Prints a finding. As in a struct error, what follows its last "; " is the cure. */
__attribute__((format(printf, 3, 4))) void report(enum verdict verdict, const char *check,
						  const char *format, ...);
__attribute__((format(printf, 1, 2))) void report_heading(const char *format, ...);

/* Prints the last line, and returns the exit status. */
int report_end(void);

/* Fills in `ifindex` and `mtu` of a planned device. */
void check_device(struct target *target, const char *uroced);

/* Of a planned device that has met no other refusal. */
void check_rights(const struct target *target, const char *uroced);

/* Each takes a device from the daemon's status. `before` is from an earlier one. */
bool has_drops(const json_t *device);
void check_drops(const json_t *before, const json_t *now);

/* `socket` is that of the daemon which runs those of the targets that are not planned. */
void check_path(const char *peer, const struct target *targets, unsigned int count,
		const char *socket);
