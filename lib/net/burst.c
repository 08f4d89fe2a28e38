/* SPDX-License-Identifier: BSD-3-Clause */
#include "net/burst.h"

#include "base/clock.h"
#include "net/driver.h"

uint16_t port_receive(struct port *port, unsigned int queue, struct rte_mbuf **frames,
		      uint16_t room)
{
	struct port_queue_state *state = &port->queues[queue];
	const uint16_t arrived = port->ops->receive(port, queue, frames, room);
	uint16_t count = arrived;
	struct port_wrapper *each;

	SLIST_FOREACH(each, &state->wrappers, next)
		if (each->ops->receive)
			count = each->ops->receive(each, frames, count, room);
	state->burst_withheld = arrived && !count;
	return count;
}

uint16_t port_loop_back(struct port *port, unsigned int queue, struct rte_mbuf **frames,
			uint16_t count, uint16_t room)
{
	struct port_wrapper *each;

	SLIST_FOREACH(each, &port->queues[queue].wrappers, next)
		if (each->ops->loop_back)
			count = each->ops->loop_back(each, frames, count, room);
	return count;
}

static uint16_t transmit_from(struct port_wrapper *first, struct port *port, unsigned int queue,
			      struct rte_mbuf **frames, uint16_t count)
{
	for (struct port_wrapper *each = first; each; each = SLIST_NEXT(each, next))
		if (each->ops->transmit)
			return each->ops->transmit(each, frames, count);
	if (likely(atomic_load_explicit(&port->link_up, memory_order_acquire)))
		return port->ops->transmit(port, queue, frames, count);
	rte_pktmbuf_free_bulk(frames, count);
	port->queues[queue].drops[PORT_TX_LINK_DOWN] += count;
	return count;
}

uint16_t port_transmit(struct port *port, unsigned int queue, struct rte_mbuf **frames,
		       uint16_t count)
{
	return transmit_from(SLIST_FIRST(&port->queues[queue].wrappers), port, queue, frames,
			     count);
}

uint64_t port_icrc_wanted_flag(const struct port *port, unsigned int queue)
{
	return SLIST_EMPTY(&port->queues[queue].wrappers) ? port->abilities.icrc_wanted_flag : 0;
}

uint16_t port_wrapper_transmit(struct port_wrapper *wrapper, struct rte_mbuf **frames,
			       uint16_t count)
{
	return transmit_from(SLIST_NEXT(wrapper, next), wrapper->port, wrapper->queue, frames,
			     count);
}

uint16_t port_transmit_unwrapped(struct port *port, unsigned int queue, struct rte_mbuf **frames,
				 uint16_t count)
{
	return transmit_from(NULL, port, queue, frames, count);
}

void port_drain(struct port *port, unsigned int queue)
{
	port->ops->drain(port, queue);
}

uint16_t port_take_others(struct port *port, unsigned int queue, struct rte_mbuf **frames,
			  uint16_t room)
{
	return port->ops->take_others ? port->ops->take_others(port, queue, frames, room) : 0;
}

void port_wrap(struct port_wrapper *wrapper)
{
	struct port_wrapper **place = &SLIST_FIRST(&wrapper->port->queues[wrapper->queue].wrappers);

	while (*place && (*place)->ops->stage <= wrapper->ops->stage)
		place = &SLIST_NEXT(*place, next);
	SLIST_NEXT(wrapper, next) = *place;
	*place = wrapper;
}

void port_unwrap(struct port_wrapper *wrapper)
{
	SLIST_REMOVE(&wrapper->port->queues[wrapper->queue].wrappers, wrapper, port_wrapper, next);
}

uint64_t port_deadline(const struct port *port, unsigned int queue)
{
	const struct port_wrapper *each;
	/* Nothing will signal the frames that wait behind a burst of which the worker saw none. */
	uint64_t deadline = port->queues[queue].burst_withheld ? monotonic_ns() : UINT64_MAX;

	SLIST_FOREACH(each, &port->queues[queue].wrappers, next)
		if (each->ops->deadline)
			deadline = RTE_MIN(deadline, each->ops->deadline(each));
	return deadline;
}

bool port_is_blocked(const struct port *port, unsigned int queue)
{
	const struct port_wrapper *each;

	SLIST_FOREACH(each, &port->queues[queue].wrappers, next)
		if (each->ops->is_blocked && each->ops->is_blocked(each))
			return true;
	return false;
}

int port_wake_fd(const struct port *port, unsigned int queue)
{
	return port->queues[queue].wake_fd;
}

bool port_prepare_sleep(struct port *port, unsigned int queue)
{
	if (port->ops->set_asleep)
		port->ops->set_asleep(port, queue, true);
	return !port->lacks_rx_interrupt;
}

void port_resume(struct port *port, unsigned int queue)
{
	if (port->ops->set_asleep)
		port->ops->set_asleep(port, queue, false);
}
