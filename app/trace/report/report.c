/* SPDX-License-Identifier: BSD-3-Clause */
#include "trace/report/report.h"

#include <stdlib.h>
#include <sys/param.h>

#include "trace/report/network.h"

/* Either half of a direction may be missing from the capture. */
static const struct flow absent;

/* JSON holds only UTF-8, and a file's name can be any bytes. */
static json_t *any_text(const char *text)
{
	json_t *string = json_string(text);
	char *ascii = string ? NULL : strdup(text);

	if (!ascii)
		return string;
	for (char *c = ascii; *c; c++) {
		if (*c & 0x80)
			*c = '?';
	}
	string = json_string(ascii);
	free(ascii);
	return string;
}

static json_t *describe_operations(const struct requests *requests,
				   const struct responses *responses, uint64_t *total)
{
	static const char *const names[VERB_COUNT] = {"send", "write", "read", "atomic", "flush"};
	json_t *operations = json_object();

	for (enum verb verb = 0; verb < VERB_COUNT; verb++) {
		const uint64_t bytes =
			verb == VERB_READ ? responses->read_bytes : requests->bytes[verb];

		*total += bytes;
		put(&operations, names[verb],
		    json_pack("{so so}", "messages", count(requests->messages[verb]), "bytes",
			      count(bytes)));
	}
	return operations;
}

static json_t *describe_srqs(const struct requests *requests)
{
	json_t *srqns = json_array();

	for (uint32_t i = 0; i < requests->srqn_count; i++)
		append(&srqns, count(requests->srqns[i]));
	return srqns;
}

static json_t *describe_naks(const struct responses *responses)
{
	static const char *const names[NAK_COUNT] = {
		"sequence", "invalid_request", "remote_access", "remote_operation", "other", "rnr"};
	json_t *naks = json_object();

	for (enum nak nak = 0; nak < NAK_COUNT; nak++)
		put(&naks, names[nak], count(responses->naks[nak]));
	return naks;
}

static bool is_used(const struct flow *requester, const struct flow *responder)
{
	return requester->requests.packets || responder->responses.packets || responder->cnps.count;
}

static json_t *describe_direction(const struct ip_addr *from, const struct ip_addr *to,
				  const struct flow *requester, const struct flow *responder)
{
	const struct requests *requests = &requester->requests;
	const struct responses *responses = &responder->responses;
	const uint64_t ns = elapsed_ns(requests->packets ? requests->first_ns : responses->first_ns,
				       MAX(requests->last_ns, responses->last_ns));
	json_t *direction = json_pack("{so so}", "requester", host(from), "responder", host(to));
	uint64_t bytes = 0;

	put(&direction, "packets", count(requests->packets));
	put(&direction, "operations", describe_operations(requests, responses, &bytes));
	if (requests->srqn_count)
		put(&direction, "xrc_srqns", describe_srqs(requests));
	put(&direction, "bytes", count(bytes));
	put(&direction, "seconds", json_real((double)ns / 1e9));
	put(&direction, "goodput_bps",
	    ns ? json_real((double)bytes * 8e9 / (double)ns) : json_null());
	put(&direction, "acks", count(responses->acks));
	put(&direction, "ack_delay_us", describe_delays(&requests->ack_delay));
	put(&direction, "retransmissions", count(requests->retransmissions + responses->repeated));
	put(&direction, "naks", describe_naks(responses));
	put(&direction, "rnr_wait_us", count(responses->rnr_wait_ns / 1000));
	put(&direction, "missing_packets", count(requests->holes.count + responses->holes.count));
	return direction;
}

static json_t *describe_end(const struct ip_addr *addr, uint32_t qpn, const struct flow *sent)
{
	return json_pack("{so so so so so}", "address", host(addr), "qpn",
			 known(qpn != NO_QPN, qpn), "frames", count(sent->frames.count), "ce_marks",
			 count(sent->ce_marks.count), "cnps", count(sent->cnps.count));
}

static const char *service_name(uint8_t service)
{
	if (service == SERVICE_RC)
		return "RC";
	if (service == SERVICE_XRC)
		return "XRC";
	if (service == SERVICE_UC)
		return "UC";
	return service == SERVICE_UD ? "UD" : NULL;
}

static json_t *describe_connection(const struct flow *flow)
{
	const struct flow *peer = flow->peer ? flow->peer : &absent;
	const struct flow_key *key = &flow->key;
	const uint16_t vlan_id = flow->vlan_id ? flow->vlan_id : peer->vlan_id;
	json_t *directions = json_array();

	if (is_used(flow, peer))
		append(&directions, describe_direction(&key->src, &key->dst, flow, peer));
	if (is_used(peer, flow))
		append(&directions, describe_direction(&key->dst, &key->src, peer, flow));
	return json_pack(
		"{so ss? so so s[oo] so}", "id", count(flow->scope.connection), "type",
		service_name(flow->service), "mtu", known(flow_mtu(flow), flow_mtu(flow)), "vlan",
		known(vlan_id, vlan_id), "ends",
		describe_end(&key->src, flow->peer ? peer->key.dest_qpn : key->src_qpn, flow),
		describe_end(&key->dst, key->dest_qpn, peer), "directions", directions);
}

static bool show(json_t *element, report_visitor *visit, void *cookie)
{
	if (element)
		visit(element, cookie);
	json_decref(element);
	return element != NULL;
}

bool report_connections(const struct analysis *analysis, report_visitor *visit, void *cookie)
{
	const struct flow *flow;

	STAILQ_FOREACH(flow, &analysis->flows.all, link) {
		if (flow->leads && !show(describe_connection(flow), visit, cookie))
			return false;
	}
	return true;
}

static json_t *connection_of(const struct finding_scope *scope)
{
	return scope ? count(scope->connection) : json_null();
}

static json_t *describe_handshake(const struct handshake *handshake)
{
	json_t *messages = json_object();

	for (unsigned int i = 0; i < CM_KIND_COUNT; i++) {
		const uint64_t sent = handshake->sent[SIDE_CLIENT][i].frames.count +
				      handshake->sent[SIDE_SERVER][i].frames.count;

		if (sent)
			put(&messages, cm_kind_name(CM_REQ + i), count(sent));
	}
	return json_pack("{so so so so ss so so}", "frame", count(handshake->first_frame), "client",
			 host(&handshake->key.hosts[SIDE_CLIENT]), "server",
			 host(&handshake->key.hosts[SIDE_SERVER]), "port",
			 known(handshake->port >= 0, (uint64_t)handshake->port), "outcome",
			 handshake_outcome(handshake), "messages", messages, "connection",
			 connection_of(handshake_scope(handshake)));
}

bool report_exchanges(const struct analysis *analysis, report_visitor *visit, void *cookie)
{
	const struct handshake *handshake;

	STAILQ_FOREACH(handshake, &analysis->handshakes.all, link) {
		if (!show(describe_handshake(handshake), visit, cookie))
			return false;
	}
	return true;
}

static json_t *describe_findings(const struct findings *findings)
{
	json_t *list = json_array();

	for (size_t i = 0; i < findings->count; i++) {
		const struct finding *finding = &findings->list[i];

		append(&list,
		       json_pack("{ss ss so so ss ss?}", "kind", finding_name(finding->kind),
				 "severity", finding_severity(finding->kind), "frame",
				 count(finding->frame), "connection", connection_of(finding->scope),
				 "text", finding->text, "side", finding->side));
	}
	return list;
}

static json_t *describe_omitted(const struct findings *findings)
{
	json_t *omitted = json_object();

	for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++) {
		if (findings->omitted[kind])
			put(&omitted, finding_name(kind), count(findings->omitted[kind]));
	}
	return omitted;
}

static json_t *describe_opcodes(const struct analysis *analysis)
{
	json_t *opcodes = json_object();

	for (unsigned int opcode = 0; opcode <= UINT8_MAX; opcode++) {
		if (analysis->opcodes[opcode].count)
			put(&opcodes, phrase_opcode(opcode).text,
			    count(analysis->opcodes[opcode].count));
	}
	return opcodes;
}

json_t *report_create(const struct analysis *analysis, const char *path, const char *warning)
{
	const struct tally *kinds = analysis->kinds;
	json_t *report = json_object();

	put(&report, "file", any_text(path));
	put(&report, "warning", warning ? any_text(warning) : json_null());
	put(&report, "seconds",
	    json_real((double)elapsed_ns(analysis->first_ns, analysis->last_ns) / 1e9));
	put(&report, "frames", count(analysis->frames));
	put(&report, "roce_v2_frames", count(kinds[TRACE_ROCE_V2].count + kinds[TRACE_CUT].count));
	put(&report, "roce_v1_frames", count(kinds[TRACE_ROCE_V1].count));
	put(&report, "malformed_frames", count(kinds[TRACE_MALFORMED].count));
	put(&report, "other_frames", count(kinds[TRACE_OTHER].count));
	put(&report, "cut_frames", count(kinds[TRACE_CUT].count));
	put(&report, "roce_v2_packets", count(analysis->roce_v2_packets));
	put(&report, "copies", count(analysis->copied.count));
	put(&report, "good_icrc", count(analysis->icrcs[TRACE_ICRC_GOOD].count));
	put(&report, "bad_icrc", count(analysis->icrcs[TRACE_ICRC_BAD].count));
	put(&report, "opcodes", describe_opcodes(analysis));
	put(&report, "connections", json_null());
	put(&report, "cm_exchanges", json_null());
	put_network(&report, analysis);
	put(&report, "findings", describe_findings(&analysis->findings));
	put(&report, "findings_omitted", describe_omitted(&analysis->findings));
	return report;
}

static json_t *plot_direction(const struct analysis *analysis, const struct requests *requests)
{
	static const char *const names[MARK_COUNT] = {"sent", "resent", "answered", "nak"};
	json_t *plot = json_pack("{so}", "first_psn", count(position_psn(requests->start)));
	bool is_thinned = false;

	for (enum mark mark = 0; mark < MARK_COUNT; mark++) {
		const struct series *series = &requests->marks[mark];
		json_t *points = json_array();

		for (size_t i = 0; i < series->count; i++) {
			const struct point *point = &series->points[i];

			append(&points, json_pack("[f I o]", seconds_at(analysis, point->time_ns),
						  (json_int_t)(point->position - requests->start),
						  count(point->frame)));
		}
		put(&plot, names[mark], points);
		is_thinned |= series->thinning > 0;
	}
	put(&plot, "thinned", json_boolean(is_thinned));
	return plot;
}

static json_t *plot_connection(const struct analysis *analysis, const struct flow *flow)
{
	const struct flow *peer = flow->peer ? flow->peer : &absent;
	json_t *plots = json_array();

	if (is_used(flow, peer))
		append(&plots, plot_direction(analysis, &flow->requests));
	if (is_used(peer, flow))
		append(&plots, plot_direction(analysis, &peer->requests));
	return plots;
}

static bool has_findings(const struct flow *flow)
{
	return flow &&
	       memcmp(flow->scope.listed, absent.scope.listed, sizeof(absent.scope.listed)) != 0;
}

json_t *report_plots(const struct analysis *analysis, size_t limit)
{
	json_t *plots = json_object();
	const struct flow *flow;

	for (int troubled = 1; troubled >= 0; troubled--) {
		STAILQ_FOREACH(flow, &analysis->flows.all, link) {
			if (flow->leads && flow->wants_plot && json_object_size(plots) < limit &&
			    (has_findings(flow) || has_findings(flow->peer)) == troubled)
				put(&plots, phrase("%" PRIu32, flow->scope.connection).text,
				    plot_connection(analysis, flow));
		}
	}
	return plots;
}
