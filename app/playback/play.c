/* SPDX-License-Identifier: BSD-3-Clause */
#include "playback/play.h"

#include <errno.h>
#include <stdlib.h>

#include "playback/as_manager.h"
#include "playback/as_requester.h"
#include "playback/as_responder.h"
#include "wire/icrc.h"

struct player {
	const struct play_config *config;
	struct verdict *verdict;
	const struct record *current; /* the frame that is being played */
	bool over;
	struct host host;
	struct as_manager manager;
	struct as_requester requester;
	struct as_responder responder;
};

void play_count(const struct play_config *config)
{
	if (++config->played->frames % TRACE_PROGRESS_FRAMES == 0 && config->watcher)
		config->watcher->report(config->watcher, config->played);
}

int play_transcribe(const struct play_config *config, const struct record *record, bool sent)
{
	struct record *copy;

	if (!config->transcript || (!sent && !config->transcribes_arrivals))
		return 0;
	copy = record_of_frame(record->bytes, record->len, record->time_ns);
	if (!copy || !records_add(config->transcript, copy)) {
		free(copy);
		return -ENOMEM;
	}
	copy->turn = copy->time_ns;
	copy->order = config->transcript->count;
	return 0;
}

static void check_frame(struct player *player, const struct record *ours)
{
	if (!ours->packet.traits || !icrc_is_valid(&ours->packet))
		role_mismatch(&(struct role){player->verdict, "sender"}, player->current,
			      phrase("a valid frame"),
			      phrase("one that is malformed or has a wrong ICRC"));
	else if (ours->cm)
		as_manager_sent(&player->manager, ours);
	else if (!record_is_response(ours))
		as_requester_sent(&player->requester, ours);
	else if (responses_sent(&player->responder.responses, ours))
		player->host.error = -ENOMEM;
}

static void on_frame(void *arg, const struct record *record, bool sent)
{
	struct player *player = arg;

	if (player->over)
		return;
	if (play_transcribe(player->config, record, sent))
		player->host.error = -ENOMEM;
	if (sent && !record_is_cnp(record))
		check_frame(player, record);
}

static void on_completion(void *arg, const struct abi_cqe *completion)
{
	struct player *player = arg;

	if (player->over)
		return;
	if (completion->opcode & IBV_WC_RECV)
		as_responder_completed(&player->responder, completion);
	else
		as_requester_completed(&player->requester, completion);
}

const char *play_ready_qp(struct host *host, const struct ibv_qp_attr *attr)
{
	const char *refusal = NULL;

	for (enum ibv_qp_state state = IBV_QPS_INIT; !refusal && state <= IBV_QPS_RTS; state++) {
		struct abi_modify modify = {IBV_QP_STATE | qp_required_attributes(&host->qp, state),
					    *attr};

		modify.attr.qp_state = state;
		modify.attr.port_num = 1;
		refusal = host_modify(host, &modify);
	}
	return refusal;
}

/* With no CM exchange to learn from, the QP is set so that it allows all that the capture shows. */
static void infer_qp(struct player *player)
{
	const struct conversation *conversation = player->config->conversation;
	const struct record *opening = conversation->opening;
	struct ibv_qp_attr attr = {
		.path_mtu = rte_log2_u32(conversation->mtu / ROCE_MTU_MIN) + IBV_MTU_256,
		.qkey = opening->packet.headers.qkey,
		.rq_psn = player->responder.stream->first_psn,
		.sq_psn = player->requester.stream->first_psn,
		.dest_qp_num = player->host.peer->qpn,
		.qp_access_flags = ACCESS_REMOTE,
		.ah_attr.sl = (uint8_t)(opening->packet.vlan_tci >> VLAN_PRIORITY_SHIFT),
		.ah_attr.grh.traffic_class = opening->packet.traffic_class,
		.max_rd_atomic = LIMIT_RD_ATOMIC,
		.max_dest_rd_atomic = LIMIT_RD_ATOMIC,
	};
	const char *refusal;

	as_requester_infer_retries(&player->requester, &attr);
	refusal = play_ready_qp(&player->host, &attr);
	if (refusal)
		role_mismatch(&(struct role){player->verdict, "QP"}, opening,
			      phrase("a QP that is ready"), phrase("%s", refusal));
}

static void play_own(struct player *player, const struct record *record)
{
	if (record->cm)
		as_manager_expect(&player->manager, record);
	else if (record_is_response(record))
		responses_expect(&player->responder.responses, record);
	else if (record_is_request(record))
		as_requester_expect(&player->requester, record);
}

static void play_arrival(struct player *player, const struct record *record)
{
	if (record->lost)
		player->verdict->lost++;
	else if (record->cm)
		as_manager_deliver(&player->manager, record);
	else if (record_is_response(record))
		as_requester_deliver(&player->requester, record);
	else if (record_is_request(record))
		as_responder_deliver(&player->responder, record);
	else
		host_deliver(&player->host, record);
}

static void play_script(struct player *player)
{
	const struct conversation *conversation = player->config->conversation;

	if (!conversation->request)
		infer_qp(player);
	RECORDS_FOREACH(record, &conversation->script) {
		if (verdict_differs(player->verdict) || player->host.error)
			return;
		if (record->stale)
			continue;
		player->current = record;
		play_count(player->config);
		host_advance(&player->host, record->time_ns);
		if (record->from == player->config->end)
			play_own(player, record);
		else
			play_arrival(player, record);
	}
	as_requester_finish(&player->requester);
	if (player->host.qp.state != IBV_QPS_RESET)
		as_responder_finish(&player->responder);
}

static int play_parts(struct player *player)
{
	const struct conversation *conversation = player->config->conversation;
	const uint8_t end = player->config->end;
	struct host *host = &player->host;
	int result = as_manager_open(&player->manager, host, conversation, end, player->verdict);

	result |= as_requester_open(&player->requester, host, &conversation->streams[end],
				    conversation->mtu, player->verdict);
	result |= as_responder_open(&player->responder, host, conversation,
				    &conversation->streams[!end], player->verdict);
	if (!result)
		play_script(player);

	player->over = true;
	as_manager_close(&player->manager);
	host_run(host);
	as_requester_close(&player->requester);
	as_responder_close(&player->responder);
	return result || host->error ? -ENOMEM : 0;
}

int play(const struct play_config *config, struct verdict *verdict)
{
	const struct conversation *conversation = config->conversation;
	struct player player = {
		.config = config, .verdict = verdict, .current = conversation->opening};
	const struct host_config host = {
		.machine = config->machine,
		.hooks = {&player, on_frame, on_completion},
		.type = conversation->type,
		.self = &conversation->ends[config->end],
		.peer = &conversation->ends[!config->end],
		.vlan_tci = conversation->opening->packet.vlan_tci,
		.requests = RTE_MAX(conversation->streams[0].message_count,
				    conversation->streams[1].message_count),
		.now = conversation->script.at[0]->time_ns,
	};
	int result;

	if (!ip_equal(&config->address, &host.self->address))
		return 0;
	result = host_open(&player.host, &host);
	if (!result)
		result = play_parts(&player);
	host_close(&player.host);
	return result;
}
