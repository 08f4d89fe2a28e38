/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/modify_qp.h"

#include "abi/status.h"
#include "transport/qp/error.h"
#include "wire/ecn.h"

#define TIMER_CODE_MAX 31
#define RETRY_COUNT_MAX 7

/* Attributes for every type of QP, for connected ones, for reliable ones and for UD alone. */
struct attribute_set {
	uint32_t all, connected, reliable, datagram;
};

struct transition {
	bool valid;
	struct attribute_set required;
	struct attribute_set optional;
};

#define FOR_INIT                                                                     \
	{                                                                            \
		IBV_QP_PKEY_INDEX | IBV_QP_PORT, IBV_QP_ACCESS_FLAGS, 0, IBV_QP_QKEY \
	}
#define WHILE_RUNNING                                                          \
	{                                                                      \
		IBV_QP_CUR_STATE, IBV_QP_ACCESS_FLAGS | IBV_QP_PATH_MIG_STATE, \
			IBV_QP_MIN_RNR_TIMER, IBV_QP_QKEY                      \
	}
#define RESPONDER_LIMITS (IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)
#define REQUESTER_LIMITS \
	(IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC)
#define PEER (IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN)

/* Transitions to RESET and to ERR are not listed: they take no attributes. */
static const struct transition transitions[IBV_QPS_ERR + 1][IBV_QPS_ERR + 1] = {
	[IBV_QPS_RESET][IBV_QPS_INIT] = {true, .required = FOR_INIT},
	[IBV_QPS_INIT][IBV_QPS_INIT] = {true, .optional = FOR_INIT},
	[IBV_QPS_INIT][IBV_QPS_RTR] = {true,
				       {0, PEER, RESPONDER_LIMITS, 0},
				       {IBV_QP_PKEY_INDEX, IBV_QP_ACCESS_FLAGS, 0, IBV_QP_QKEY}},
	[IBV_QPS_RTR][IBV_QPS_RTS] = {true, {IBV_QP_SQ_PSN, 0, REQUESTER_LIMITS, 0}, WHILE_RUNNING},
	[IBV_QPS_RTS][IBV_QPS_RTS] = {true, .optional = WHILE_RUNNING},
	[IBV_QPS_RTS][IBV_QPS_SQD] = {true, .optional = {.all = IBV_QP_EN_SQD_ASYNC_NOTIFY}},
	[IBV_QPS_SQD][IBV_QPS_RTS] = {true, .optional = WHILE_RUNNING},
	[IBV_QPS_SQD][IBV_QPS_SQD] = {true, .optional = {IBV_QP_PKEY_INDEX,
							 IBV_QP_AV | IBV_QP_ACCESS_FLAGS |
								 IBV_QP_PATH_MIG_STATE,
							 IBV_QP_PORT | RESPONDER_LIMITS |
								 REQUESTER_LIMITS,
							 IBV_QP_QKEY}},
	[IBV_QPS_SQE][IBV_QPS_RTS] = {true, .optional = {IBV_QP_CUR_STATE, IBV_QP_ACCESS_FLAGS, 0,
							 IBV_QP_QKEY}},
};

static uint32_t attributes_for(const struct attribute_set *set, const struct qp *qp)
{
	if (qp->type == IBV_QPT_UD)
		return set->all | set->datagram;
	return set->all | set->connected | (qp->reliable ? set->reliable : 0);
}

/* An XRC QP has only one half. As Linux does, any transition ignores the other half's limits. */
static uint32_t ignored_attributes(const struct qp *qp)
{
	if (qp->type == IBV_QPT_XRC_SEND)
		return RESPONDER_LIMITS;
	return qp->type == IBV_QPT_XRC_RECV ? REQUESTER_LIMITS & ~IBV_QP_TIMEOUT : 0;
}

uint32_t qp_required_attributes(const struct qp *qp, enum ibv_qp_state to)
{
	return attributes_for(&transitions[qp->state][to].required, qp) & ~ignored_attributes(qp);
}

static const char lacks_attribute[] = "the mask lacks";
static const char has_extra_attribute[] = "the mask must not have";

static uint32_t extra_attributes(const struct qp *qp, enum ibv_qp_state to, uint32_t mask)
{
	return mask & ~(IBV_QP_STATE | qp_required_attributes(qp, to) | ignored_attributes(qp) |
			attributes_for(&transitions[qp->state][to].optional, qp));
}

static const char *check_transition(const struct qp *qp, enum ibv_qp_state to, uint32_t mask)
{
	const struct transition *transition;

	if ((unsigned int)to > IBV_QPS_ERR)
		return "there is no such state";
	transition = &transitions[qp->state][to];
	if (!transition->valid && to != IBV_QPS_RESET &&
	    (to != IBV_QPS_ERR || qp->state == IBV_QPS_RESET))
		return "there is no such transition: the way is RESET, INIT, RTR, RTS";

	if (qp_required_attributes(qp, to) & ~mask)
		return lacks_attribute;
	return extra_attributes(qp, to, mask) ? has_extra_attribute : NULL;
}

/* The port's RoCE MTU leaves room for every header but the XRCETH. IPv4's header is shorter. */
static bool xrceth_overflows(const struct qp *qp, const struct ibv_qp_attr *attr)
{
	const struct link *link = &qp->transport->link;
	const struct ip_addr dst = ip_from_gid(&attr->ah_attr.grh.dgid);

	return qp->type == IBV_QPT_XRC_SEND && link->lacks_xrceth_room && !ip_is_v4(&dst) &&
	       attr->path_mtu <= IBV_MTU_4096 && mtu_bytes(attr->path_mtu) == link->roce_mtu;
}

static const char *check_values(const struct qp *qp, const struct ibv_qp_attr *attr, uint32_t mask)
{
	const struct {
		uint32_t attribute;
		bool wrong;
		const char *why;
	} checks[] = {
		{IBV_QP_CUR_STATE, attr->cur_qp_state != qp->state,
		 "cur_qp_state is not the QP's state"},
		{IBV_QP_PORT, attr->port_num != 1, "port_num must be 1"},
		{IBV_QP_PKEY_INDEX, attr->pkey_index != 0, "pkey_index must be 0"},
		{IBV_QP_PATH_MTU, attr->path_mtu < IBV_MTU_256 || attr->path_mtu > IBV_MTU_4096,
		 "path_mtu is not an enum ibv_mtu"},
		{IBV_QP_PATH_MTU, xrceth_overflows(qp, attr),
		 "XRC over IPv6 needs a lower path_mtu, or 4 more bytes of Ethernet MTU"},
		{IBV_QP_DEST_QPN, attr->dest_qp_num > QPN_MASK,
		 "dest_qp_num has more than 24 bits"},
		{IBV_QP_TIMEOUT, attr->timeout > TIMER_CODE_MAX, "timeout is above 31"},
		{IBV_QP_MIN_RNR_TIMER, attr->min_rnr_timer > TIMER_CODE_MAX,
		 "min_rnr_timer is above 31"},
		{IBV_QP_RETRY_CNT, attr->retry_cnt > RETRY_COUNT_MAX, "retry_cnt is above 7"},
		{IBV_QP_RNR_RETRY, attr->rnr_retry > RETRY_COUNT_MAX, "rnr_retry is above 7"},
		{IBV_QP_MAX_QP_RD_ATOMIC, attr->max_rd_atomic > LIMIT_RD_ATOMIC,
		 "max_rd_atomic is above the device's limit"},
		{IBV_QP_MAX_DEST_RD_ATOMIC, attr->max_dest_rd_atomic > LIMIT_RD_ATOMIC,
		 "max_dest_rd_atomic is above the device's limit"},
		{IBV_QP_PATH_MIG_STATE, attr->path_mig_state != IBV_MIG_MIGRATED,
		 "path migration is not supported"},
	};

	for (size_t i = 0; i < RTE_DIM(checks); i++) {
		if ((mask & checks[i].attribute) && checks[i].wrong)
			return checks[i].why;
	}
	if ((mask & IBV_QP_PATH_MTU) && mtu_bytes(attr->path_mtu) > qp->transport->link.roce_mtu)
		return "path_mtu is above the port's active MTU: lower it, or raise the Ethernet MTU";
	return NULL;
}

const char *qp_check_modify(const struct qp *qp, const struct ibv_qp_attr *attr, uint32_t mask)
{
	const char *why;

	mask &= ~ignored_attributes(qp);
	why = check_transition(qp, mask & IBV_QP_STATE ? attr->qp_state : qp->state, mask);
	return why ? why : check_values(qp, attr, mask);
}

static const char *attribute_name(unsigned int bit)
{
	static const char *const names[] = {"STATE",
					    "CUR_STATE",
					    "EN_SQD_ASYNC_NOTIFY",
					    "ACCESS_FLAGS",
					    "PKEY_INDEX",
					    "PORT",
					    "QKEY",
					    "AV",
					    "PATH_MTU",
					    "TIMEOUT",
					    "RETRY_CNT",
					    "RNR_RETRY",
					    "RQ_PSN",
					    "MAX_QP_RD_ATOMIC",
					    "ALT_PATH",
					    "MIN_RNR_TIMER",
					    "SQ_PSN",
					    "MAX_DEST_RD_ATOMIC",
					    "PATH_MIG_STATE",
					    "CAP",
					    "DEST_QPN"};

	return bit < RTE_DIM(names) ? names[bit] : "(unknown)";
}

void qp_explain_refusal(const struct qp *qp, const struct ibv_qp_attr *attr, uint32_t mask,
			const char *refusal, char *text, size_t size)
{
	const enum ibv_qp_state to = mask & IBV_QP_STATE ? attr->qp_state : qp->state;
	size_t len = (size_t)snprintf(text, size, "QP %u from %s to %s: %s", qp->qpn,
				      abi_qp_state_name(qp->state), abi_qp_state_name(to), refusal);
	uint32_t faulty = 0;

	if (refusal == lacks_attribute)
		faulty = qp_required_attributes(qp, to) & ~mask;
	else if (refusal == has_extra_attribute)
		faulty = extra_attributes(qp, to, mask);
	for (; faulty && len < size; faulty &= faulty - 1)
		len += (size_t)snprintf(text + len, size - len, " IBV_QP_%s%s",
					attribute_name((unsigned int)__builtin_ctz(faulty)),
					faulty & (faulty - 1) ? " |" : "");
}

static void store_attributes(struct ibv_qp_attr *to, const struct ibv_qp_attr *from, uint32_t mask)
{
#define STORE(attribute, field) (to->field = mask & (attribute) ? from->field : to->field)
	STORE(IBV_QP_ACCESS_FLAGS, qp_access_flags);
	STORE(IBV_QP_PORT, port_num);
	STORE(IBV_QP_QKEY, qkey);
	STORE(IBV_QP_AV, ah_attr);
	STORE(IBV_QP_PATH_MTU, path_mtu);
	STORE(IBV_QP_DEST_QPN, dest_qp_num);
	STORE(IBV_QP_TIMEOUT, timeout);
	STORE(IBV_QP_RETRY_CNT, retry_cnt);
	STORE(IBV_QP_RNR_RETRY, rnr_retry);
	STORE(IBV_QP_MIN_RNR_TIMER, min_rnr_timer);
	STORE(IBV_QP_MAX_QP_RD_ATOMIC, max_rd_atomic);
	STORE(IBV_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic);
	STORE(IBV_QP_STATE, qp_state);
	STORE(IBV_QP_SQ_PSN, sq_psn);
	STORE(IBV_QP_RQ_PSN, rq_psn);
#undef STORE
}

/* A connected QP reacts to congestion, so its packets are marked ECN-capable. */
static void set_path(struct qp *qp, const struct path *path)
{
	const uint8_t wanted = qp->attr.ah_attr.grh.traffic_class;
	const uint8_t ecn = (wanted & ECN_MASK) == ECN_CAPABLE_1 ? ECN_CAPABLE_1 : ECN_CAPABLE;

	qp->path = *path;
	underlay_set_traffic_class(&qp->path.underlay, (uint8_t)((wanted & ~ECN_MASK) | ecn));
	if (qp->reliable)
		peer_join(&qp->share, qp->transport, &qp->path, qp->mtu);
}

void qp_modify(struct qp *qp, const struct ibv_qp_attr *attr, uint32_t mask,
	       const struct path *path)
{
	store_attributes(&qp->attr, attr, mask & ~ignored_attributes(qp));
	if (mask & IBV_QP_PATH_MTU)
		qp->mtu = mtu_bytes(attr->path_mtu);
	if (mask & IBV_QP_AV)
		set_path(qp, path);
	if (mask & IBV_QP_RQ_PSN)
		qp->responder.expected_psn = attr->rq_psn & PSN_MASK;
	if (mask & IBV_QP_SQ_PSN)
		qp->requester.next_psn = attr->sq_psn & PSN_MASK;

	if ((mask & IBV_QP_STATE) && attr->qp_state != qp->state) {
		qp->attr.en_sqd_async_notify =
			(mask & IBV_QP_EN_SQD_ASYNC_NOTIFY) && attr->en_sqd_async_notify;
		if (attr->qp_state == IBV_QPS_ERR)
			qp_enter_error(qp);
		qp->state = attr->qp_state;
		qp->requester.draining = qp->state == IBV_QPS_SQD;
	}
	if (qp->state == IBV_QPS_RESET)
		qp_reset(qp);
}

void qp_query(const struct qp *qp, struct ibv_qp_attr *attr)
{
	*attr = qp->attr;
	attr->qp_state = qp->state;
	attr->cur_qp_state = qp->state;
	attr->sq_psn = qp->requester.next_psn;
	attr->rq_psn = qp->responder.expected_psn;
	attr->sq_draining = qp->requester.draining;
}
