/* SPDX-License-Identifier: BSD-3-Clause */
#include "trace/read/sflow.h"

#include <linux/if_ether.h>

#include "wire/bytes.h"

enum {
	VERSION = 5,
	AGENT_IPV6 = 2,
	FLOW_SAMPLE = 1,
	EXPANDED_FLOW_SAMPLE = 3,
	RAW_HEADER = 1,
	HEADER_ETHERNET = 1,
	HEADER_IPV4 = 11,
	HEADER_IPV6 = 12,
};

void sflow_start(struct sflow *sflow, const struct envelope *envelope)
{
	struct span *rest = &sflow->outer.rest;
	const uint8_t *start;

	sflow->outer = *envelope;
	unwrap_enter(&sflow->outer, WRAPPER_SFLOW);
	start = span_take(rest, 8);
	/* After the agent's address come its ID, a sequence number, its uptime and a count. */
	if (!start || get_be32(start) != VERSION ||
	    !span_take(rest, (get_be32(start + 4) == AGENT_IPV6 ? 16 : 4) + 16))
		rest->len = 0;
}

/* Samples and their records both start with a format and a length. Returns 0 after the last. */
static uint32_t next_item(struct span *items, struct span *body)
{
	const uint8_t *header = span_take(items, 8);

	if (!header)
		return 0;
	*body = *items;
	span_limit(body, get_be32(header + 4));
	span_take(items, body->len);
	return get_be32(header);
}

static bool unwrap_header(struct span record, struct envelope *envelope)
{
	const uint8_t *fixed = span_take(&record, 16);
	const uint32_t protocol = fixed ? get_be32(fixed) : 0;

	if (protocol != HEADER_ETHERNET && protocol != HEADER_IPV4 && protocol != HEADER_IPV6)
		return false;
	span_limit(&record, get_be32(fixed + 12));
	envelope->rest = record;
	unwrap(envelope, protocol == HEADER_ETHERNET ? ETH_P_TEB : ETH_P_IP);
	return true;
}

static bool read_sample(struct span sample, bool is_expanded, struct envelope *envelope)
{
	const uint8_t *fixed = span_take(&sample, is_expanded ? 44 : 32), *rate;
	struct span record;
	uint32_t format;

	if (!fixed)
		return false;
	rate = fixed + (is_expanded ? 12 : 8);
	envelope->sampling = get_be32(rate);
	envelope->point = hash_add(envelope->point, get_be32(rate - 4)); /* the port's index */
	while ((format = next_item(&sample, &record))) {
		if (format == RAW_HEADER)
			return unwrap_header(record, envelope);
	}
	return false;
}

bool sflow_next(struct sflow *sflow, struct envelope *envelope)
{
	struct span sample;
	uint32_t format;

	while ((format = next_item(&sflow->outer.rest, &sample))) {
		struct envelope inner = sflow->outer;

		if ((format == FLOW_SAMPLE || format == EXPANDED_FLOW_SAMPLE) &&
		    read_sample(sample, format == EXPANDED_FLOW_SAMPLE, &inner)) {
			*envelope = inner;
			return true;
		}
	}
	sflow->outer.rest.len = 0;
	return false;
}
