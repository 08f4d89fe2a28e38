/* SPDX-License-Identifier: BSD-3-Clause */
#include "observe/pairing.h"

#include "abi/status.h"
#include "control/qp_object.h"
#include "observe/runs.h"
#include "wire/psn.h"

/* Every QP of a large job may fail at once, and each would search them all. */
#define SEARCH_MAX 1024

struct pairing_end pairing_end_of(const struct dp_qp *dqp)
{
	const struct qp *qp = &dqp->qp;

	return (struct pairing_end){
		.qpn = dqp->qpn,
		.uid = dqp->client->uid,
		.type = qp->type,
		.state = qp->attr.qp_state,
		.address = qp->path.src,
		.peer = qp->path.dst,
		.peer_qpn = qp->attr.dest_qp_num,
		.sq_psn = qp->attr.sq_psn & PSN_MASK,
		.rq_psn = qp->attr.rq_psn & PSN_MASK,
	};
}

static bool has_address(const struct device *device, const struct ip_addr *address)
{
	for (unsigned int i = 0; i < device->link.gid_count; i++) {
		if (device->link.gids[i].valid && ip_equal(&device->link.gids[i].addr, address))
			return true;
	}
	return false;
}

static const struct device *find_device(const struct device *own, const struct ip_addr *address)
{
	const struct control *control = own->control;

	if (has_address(own, address))
		return own;
	for (unsigned int i = 0; i < control->device_count; i++) {
		if (has_address(control->devices[i], address))
			return control->devices[i];
	}
	return NULL;
}

static struct dp_qp *find_qp(const struct device *device, uint32_t qpn)
{
	struct dp_qp *dqp = device ? id_table_get(&device->dp.qps, qpn) : NULL;

	return dqp && dqp->qpn == qpn ? dqp : NULL;
}

/* The number of a QP of the same user's that is connected to `sender`, or 0. */
static uint32_t find_suitor(const struct device *device, const struct pairing_end *sender)
{
	const struct client *client;
	const struct object *object;
	unsigned int searched = 0;

	TAILQ_FOREACH(client, &device->control->clients, link) {
		if (client->device != device || client->uid != sender->uid)
			continue;
		LIST_FOREACH(object, &client->objects[OBJECT_QP], link) {
			const struct dp_qp *dqp = ((const struct qp_object *)object)->dqp;

			if (++searched > SEARCH_MAX)
				return 0;
			if (dqp->qp.attr.dest_qp_num == sender->qpn)
				return dqp->qpn;
		}
	}
	return 0;
}

static bool can_pair(enum ibv_qp_type sender, enum ibv_qp_type receiver)
{
	return receiver == (sender == IBV_QPT_XRC_SEND ? IBV_QPT_XRC_RECV : sender);
}

static bool can_receive(const struct pairing_end *end)
{
	return end->state >= IBV_QPS_RTR && end->state != IBV_QPS_ERR;
}

static bool compare_psns(const struct pairing_end *sender, const struct pairing_end *receiver,
			 char *text, size_t size)
{
	return sender->sq_psn != receiver->rq_psn &&
	       snprintf(text, size, "wrong PSN: QP %u has the sq_psn %u, but QP %u the rq_psn %u",
			sender->qpn, sender->sq_psn, receiver->qpn, receiver->rq_psn);
}

static bool compare(const struct pairing_end *sender, const struct pairing_end *receiver,
		    char *text, size_t size)
{
	char named[IP_TEXT_MAX], own[IP_TEXT_MAX];

	if (!can_pair(sender->type, receiver->type))
		snprintf(text, size, "QP %u is of another type", receiver->qpn);
	else if (!can_receive(receiver))
		snprintf(text, size, "QP %u is in %s", receiver->qpn,
			 abi_qp_state_name(receiver->state));
	else if (receiver->peer_qpn != sender->qpn)
		snprintf(text, size, "wrong QP number: QP %u has the dest_qp_num %u, not %u",
			 receiver->qpn, receiver->peer_qpn, sender->qpn);
	else if (!ip_equal(&receiver->address, &sender->peer) ||
		 !ip_equal(&receiver->peer, &sender->address))
		snprintf(text, size, "wrong GID: QP %u is connected from %s to %s", receiver->qpn,
			 ip_format(&receiver->address, own), ip_format(&receiver->peer, named));
	else
		return compare_psns(sender, receiver, text, size);
	return true;
}

bool pairing_explain(const struct device *device, const struct pairing_end *sender, char *text,
		     size_t size)
{
	const struct device *far = find_device(device, &sender->peer);
	const struct dp_qp *named = find_qp(far, sender->peer_qpn);
	struct pairing_end receiver;
	uint32_t suitor;

	if (!far)
		return false;
	suitor = named && named->qp.attr.dest_qp_num == sender->qpn ? 0 : find_suitor(far, sender);
	if (suitor)
		return snprintf(
			text, size,
			"wrong QP number: dest_qp_num is %u, but it is QP %u that is connected to this one",
			sender->peer_qpn, suitor);
	if (!named)
		return snprintf(
			text, size,
			"there is no QP %u: dest_qp_num is wrong, or that QP has been destroyed",
			sender->peer_qpn);
	receiver = pairing_end_of(named);
	return receiver.uid == sender->uid && compare(sender, &receiver, text, size);
}

struct freshness {
	const struct dp_qp *dqp;
	bool is_fresh;
};

static void read_freshness(void *arg)
{
	struct freshness *freshness = arg;

	freshness->is_fresh = !freshness->dqp->has_had_traffic;
}

/* When a program sets up a used connection anew, one end is always done before the other. */
static bool is_fresh(const struct dp_qp *dqp)
{
	struct freshness freshness = {.dqp = dqp};

	worker_call(dqp->pq->worker, read_freshness, &freshness);
	return freshness.is_fresh;
}

static void check_psns(const struct client *client, const struct dp_qp *from,
		       const struct dp_qp *to)
{
	const struct pairing_end sender = pairing_end_of(from), receiver = pairing_end_of(to);
	char why[ABI_REASON_MAX], line[LOG_LINE_MAX];

	if (sender.state != IBV_QPS_RTS || !can_receive(&receiver) || !from->qp.reliable ||
	    !can_pair(sender.type, receiver.type) || sender.uid != receiver.uid ||
	    sender.peer_qpn != receiver.qpn || receiver.peer_qpn != sender.qpn ||
	    !compare_psns(&sender, &receiver, why, sizeof(why)) || !is_fresh(from) || !is_fresh(to))
		return;
	snprintf(line, sizeof(line), "%s (pid %d): %s", client->name, client->pid, why);
	run_warn(client->control, run_number(client), line);
}

void pairing_check(struct request *req)
{
	const uint32_t mask = req->cmd.modify.mask;
	const struct dp_qp *own = mask & (IBV_QP_SQ_PSN | IBV_QP_RQ_PSN) ? qp_find(req) : NULL;
	const struct dp_qp *other =
		own ? find_qp(find_device(req->client->device, &own->qp.path.dst),
			      own->qp.attr.dest_qp_num)
		    : NULL;

	if (other && (mask & IBV_QP_SQ_PSN))
		check_psns(req->client, own, other);
	else if (other)
		check_psns(req->client, other, own);
}
