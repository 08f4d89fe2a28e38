/* SPDX-License-Identifier: BSD-3-Clause */
/* The part of drivers.h that links the drivers themselves, and with them DPDK. */
#include <errno.h>
#include <stdio.h>

#include "dpdk/eal.h"
#include "net/driver.h"
#include "net/port.h"
#include "port/drivers.h"

#define DECLARE(ops, ...) extern const struct port_ops ops;
#define ADDRESS(ops, ...) &(ops),
PORT_DRIVERS(DECLARE)
static const struct port_ops *const driver_ops[] = {PORT_DRIVERS(ADDRESS)};

/* The usage stops at the first external driver, which only a DPDK application can use. */
static int refuse_unknown(const char *spec, struct error *error)
{
	char list[sizeof(error->text)] = "";

	for (const struct port_driver *each = port_drivers; !each->is_external; each++) {
		const char *separator = each[1].is_external ? " or " : ", ";
		const size_t len = strlen(list);

		(void)snprintf(&list[len], sizeof(list) - len, "%s%s%s%s", len ? separator : "",
			       each->name, each->argument ? ":" : "",
			       each->argument ? each->argument : "");
	}
	return error_set(error, EINVAL, "unknown port '%s'; use %s", spec, list);
}

int port_check(const struct port_config *config, struct error *error)
{
	const struct port_driver *driver = port_driver_find(config->spec);

	if (!driver->name)
		return refuse_unknown(config->spec, error);
	return port_validate(driver, driver_ops[driver - port_drivers], config, error);
}

unsigned int port_add_needs(const struct port_config *config, struct eal_config *eal)
{
	const struct port_driver *driver = port_driver_find(config->spec);
	const bool has_rings = driver->takes_devargs || driver->drives_nic;
	const unsigned int descriptors = has_rings ? PORT_DESCRIPTORS : 0;
	/* Such a device may bring its MTU with it, or that of a kernel interface. */
	const uint32_t mtu = has_rings ? RTE_MAX(config->mtu, JUMBO_MTU) : config->mtu;

	if (!driver->is_loopback)
		eal->memory += port_pool_memory(config->queues, descriptors, mtu);
	if (driver->drives_nic)
		eal->nics[eal->nic_count++] = port_argument(config->spec);
	return config->queues * descriptors;
}

int port_probe(const struct port_config *config, const struct port_hooks *hooks, struct port **port,
	       struct error *error)
{
	const struct port_driver *driver = port_driver_find(config->spec);
	const int result = port_check(config, error);

	if (result)
		return result;
	return port_open(driver, driver_ops[driver - port_drivers], config, hooks, port, error);
}
