/* SPDX-License-Identifier: BSD-3-Clause */
#include "observe/refusals.h"

#include <errno.h>
#include <rte_common.h>

#include "observe/runs.h"

#define FNV_BASIS 2166136261U
#define FNV_PRIME 16777619U

/* The requests that verbs make. An empty GID is no fault, and commands report their own. */
static const char *const verbs[] = {
	[ABI_OPEN] = "ibv_open_device",
	[ABI_ADD_SEGMENT] = "allocating shared memory",
	[ABI_ALLOC_PD] = "ibv_alloc_pd",
	[ABI_REG_MR] = "ibv_reg_mr",
	[ABI_MAP_ROUNDS] = "ibv_reg_mr",
	[ABI_OPEN_PAGER] = "ibv_reg_mr",
	[ABI_REREG_MR] = "ibv_rereg_mr",
	[ABI_ALLOC_MW] = "ibv_alloc_mw",
	[ABI_CREATE_CHANNEL] = "ibv_create_comp_channel",
	[ABI_CREATE_CQ] = "ibv_create_cq",
	[ABI_RESIZE_CQ] = "ibv_resize_cq",
	[ABI_CREATE_SRQ] = "ibv_create_srq",
	[ABI_MODIFY_SRQ] = "ibv_modify_srq",
	[ABI_QUERY_SRQ] = "ibv_query_srq",
	[ABI_CREATE_QP] = "ibv_create_qp",
	[ABI_MODIFY_QP] = "ibv_modify_qp",
	[ABI_QUERY_QP] = "ibv_query_qp",
	[ABI_OPEN_XRCD] = "ibv_open_xrcd",
	[ABI_CREATE_XRC_SRQ] = "ibv_create_srq_ex",
	[ABI_OPEN_XRC_TARGET] = "making or opening an XRC target QP",
	[ABI_CREATE_AH] = "ibv_create_ah",
	[ABI_ATTACH_MCAST] = "ibv_attach_mcast",
	[ABI_DETACH_MCAST] = "ibv_detach_mcast",
	[ABI_DESTROY] = "destroying an object",
};

/* Numbers are left out, so that the same mistake on a thousand QPs is one kind. */
static uint32_t hash_words(uint32_t hash, const char *text)
{
	while (*text) {
		if (*text >= '0' && *text <= '9')
			text += strspn(text, "0123456789abcdefx");
		else
			hash = (hash ^ (uint8_t)*text++) * FNV_PRIME;
	}
	return hash;
}

static bool is_new(struct client *client, const struct abi_refusal *refusal)
{
	const uint32_t hash = hash_words(hash_words(FNV_BASIS, refusal->verb), refusal->reason);

	for (unsigned int i = 0; i < RTE_MIN(client->refusal_count, CLIENT_REFUSALS_MAX); i++) {
		if (client->refusals[i] == hash)
			return false;
	}
	client->refusals[client->refusal_count++ % CLIENT_REFUSALS_MAX] = hash;
	return true;
}

void refusal_log(struct client *client, const struct abi_refusal *refusal)
{
	const char *error = strerrorname_np(refusal->error);
	char line[LOG_LINE_MAX];

	if (!is_new(client, refusal))
		return;
	snprintf(line, sizeof(line), "%s (pid %d): %s failed with %s: %s", client->name,
		 client->pid, refusal->verb, error ? error : "an error", refusal->reason);
	if (refusal->is_probe || refusal->error == EOPNOTSUPP || refusal->error == ENOSYS)
		run_note_probe(client, line);
	else
		run_warn(client->control, run_number(client), line);
}

void refusal_log_request(const struct request *req)
{
	const uint32_t op = req->cmd.op;
	struct abi_refusal refusal = {.error = req->reply.error};

	if (op >= RTE_DIM(verbs) || !verbs[op] || refusal.error == EPROTO) {
		if (op != ABI_QUERY_GID)
			client_log(req->client, LOG_LEVEL_DEBUG, "refused: %s", req->reply.reason);
		return;
	}
	snprintf(refusal.verb, sizeof(refusal.verb), "%s", verbs[op]);
	memcpy(refusal.reason, req->reply.reason, sizeof(refusal.reason));
	refusal_log(req->client, &refusal);
}

void refusal_cmd_log(struct request *req)
{
	struct abi_refusal *refusal = &req->cmd.refusal;

	refusal->verb[sizeof(refusal->verb) - 1] = '\0';
	refusal->reason[sizeof(refusal->reason) - 1] = '\0';
	refusal_log(req->client, refusal);
}
