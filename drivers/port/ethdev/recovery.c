/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Resets and removal. A driver reports them on any thread, often EAL's own, so they are only noted
 * there. To QPs a reset is a short loss of the link.
 */
#define ALLOW_EXPERIMENTAL_API /* rte_dev_event_callback_register() */

#include <errno.h>
#include <sched.h>

#include <rte_timer.h>

#include "net/port.h"
#include "port/ethdev/ethdev.h"

#define NEEDS_RESET RTE_BIT32(0)
#define IS_RECOVERING RTE_BIT32(1)
#define IS_GONE RTE_BIT32(2)

static const enum rte_eth_event_type event_types[] = {
	RTE_ETH_EVENT_INTR_RESET,	RTE_ETH_EVENT_INTR_RMV,	       RTE_ETH_EVENT_ERR_RECOVERING,
	RTE_ETH_EVENT_RECOVERY_SUCCESS, RTE_ETH_EVENT_RECOVERY_FAILED,
};

static int note_event(uint16_t id __rte_unused, enum rte_eth_event_type type, void *arg,
		      void *result __rte_unused)
{
	struct ethdev *self = arg;

	if (type == RTE_ETH_EVENT_INTR_RESET)
		self->events |= NEEDS_RESET;
	else if (type == RTE_ETH_EVENT_ERR_RECOVERING)
		self->events |= IS_RECOVERING;
	else if (type == RTE_ETH_EVENT_RECOVERY_SUCCESS)
		self->events &= ~IS_RECOVERING;
	else
		self->events |= IS_GONE;
	return 0;
}

/* vfio-pci asks for the device back, and whoever unbinds or unplugs it waits until we comply. */
static void note_request(const char *name __rte_unused, enum rte_dev_event_type type, void *arg)
{
	if (type == RTE_DEV_EVENT_REMOVE)
		((struct ethdev *)arg)->events |= IS_GONE;
}

void ethdev_watch_events(struct ethdev *self)
{
	for (size_t i = 0; i < RTE_DIM(event_types); i++)
		(void)rte_eth_dev_callback_register(self->id, event_types[i], note_event, self);
	(void)rte_dev_event_callback_register(self->name, note_request, self);
}

/* A callback can't be removed while it runs. */
void ethdev_unwatch_events(struct ethdev *self)
{
	for (size_t i = 0; i < RTE_DIM(event_types); i++)
		while (rte_eth_dev_callback_unregister(self->id, event_types[i], note_event,
						       self) == -EAGAIN)
			sched_yield();
	while (rte_dev_event_callback_unregister(self->name, note_request, self) == -EAGAIN)
		sched_yield();
}

/* Takes the device from the workers. */
static void suspend(struct port *port, enum ethdev_state state)
{
	port_set_link(port, false);
	((struct ethdev *)port->priv)->state = state;
	port_quiesce(port);
}

/* A worker that sleeps has yet to ask this device for an interrupt. */
static void resume(struct port *port)
{
	((struct ethdev *)port->priv)->state = ETHDEV_RUNNING;
	for (unsigned int i = 0; i < port->abilities.queues && port->queues[i].kick_fd >= 0; i++)
		port_wake(port, i);
}

/* A VF can't be reset until its PF is back, so a failure is followed by another try. */
static void reset(struct port *port)
{
	struct ethdev *self = port->priv;
	struct error error;
	int result;

	self->events &= ~NEEDS_RESET;
	result = rte_eth_dev_reset(self->id);
	if (result == -ENOTSUP)
		result = rte_eth_dev_stop(self->id);
	if (result || ethdev_configure(port, &error))
		return;
	for (enum port_drop drop = 0; drop < PORT_DROPS; drop++) {
		self->earlier_drops[drop] += self->drops[drop];
		self->drops[drop] = 0;
	}
	(void)rte_eth_stats_reset(self->id);
	resume(port);
	if (port->host_if)
		ethdev_update_mac(port);
	if (ethdev_update_gids(port, &error))
		port->hooks.warn(port->hooks.arg, error.text);
}

static void begin_reset(struct port *port, enum ethdev_state state)
{
	port->hooks.warn(port->hooks.arg, "the NIC is being reset");
	port->queues[0].drops[PORT_RESETS]++;
	suspend(port, state);
}

void ethdev_restart(struct port *port)
{
	if (!ethdev_is_running(port->priv))
		return;
	begin_reset(port, ETHDEV_STOPPED);
	reset(port);
}

void ethdev_recover(struct port *port)
{
	struct ethdev *self = port->priv;
	unsigned int events;

	/* ena's watchdog is a timer of the lcore that started the device. */
	if (rte_lcore_id() != LCORE_ID_ANY)
		(void)rte_timer_manage();
	events = self->events;
	if (events & IS_GONE) {
		port->hooks.warn(port->hooks.arg,
				 "the NIC has been removed; restart the daemon once it is back");
		suspend(port, ETHDEV_REMOVED);
		ethdev_release(port);
	} else if (events & IS_RECOVERING) {
		if (ethdev_is_running(self))
			begin_reset(port, ETHDEV_RECOVERING);
	} else if (self->state == ETHDEV_RECOVERING) {
		resume(port);
	} else if (self->state == ETHDEV_STOPPED) {
		reset(port);
	} else if (events & NEEDS_RESET) {
		ethdev_restart(port);
	}
}
