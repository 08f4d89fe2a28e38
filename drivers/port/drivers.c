/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/drivers.h"

#include <strings.h>

#define DRIVER(ops, ...) {__VA_ARGS__},
const struct port_driver port_drivers[] = {PORT_DRIVERS(DRIVER){0}};

const struct port_driver *port_driver_find(const char *spec)
{
	const size_t len = strcspn(spec, ":");
	const struct port_driver *driver = port_drivers;

	while (driver->name && (strncasecmp(spec, driver->name, len) != 0 || driver->name[len]))
		driver++;
	return driver;
}
