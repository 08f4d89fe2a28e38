/* SPDX-License-Identifier: BSD-3-Clause */
#include "trace/contents.h"

#include <linux/if_ether.h>
#include <pcap/pcap.h>

#define PHRASED_MAX 5
/* Ports from here on are mostly chosen at random, and would fill the list. */
#define EPHEMERAL_PORT_MIN 32768

static bool is_same(const struct content_kind *a, const struct content_kind *b)
{
	return a->content == b->content && a->wrapper == b->wrapper && a->number == b->number;
}

void contents_add(struct contents *contents, const struct envelope *envelope)
{
	struct content_kind kind = {0, envelope->content, envelope->innermost, envelope->number};
	struct content_kind *at = contents->kinds, *end = at + contents->count;

	if ((kind.content == CONTENT_UDP || kind.content == CONTENT_TCP) &&
	    kind.number >= EPHEMERAL_PORT_MIN && contents->count >= CONTENTS_KINDS_MAX / 4)
		kind.number = 0;
	while (at < end && !is_same(at, &kind))
		at++;
	if (at == contents->kinds + CONTENTS_KINDS_MAX) {
		contents->unlisted++;
		return;
	}
	contents->count += at == end;
	kind.frames = at->frames + 1;
	for (; at > contents->kinds && at[-1].frames < kind.frames; at--)
		at[0] = at[-1];
	*at = kind;
}

const char *wrapper_name(enum wrapper wrapper)
{
	static const char *const names[] = {
#define X(name, text) text,
		WRAPPERS(X)
#undef X
	};

	return names[wrapper];
}

static const struct {
	enum content content;
	uint16_t number;
	const char *name;
} names[] = {
	{CONTENT_LINK, LINK_NONE, "pcapng block without a packet"},
	{CONTENT_ETHERTYPE, 0, "unknown protocol"},
	{CONTENT_ETHERTYPE, ETH_P_802_2, "LLC"},
	{CONTENT_ETHERTYPE, ETH_P_ARP, "ARP"},
	{CONTENT_ETHERTYPE, ETH_P_SLOW, "LACP"},
	{CONTENT_ETHERTYPE, ETH_P_LLDP, "LLDP"},
	{CONTENT_ETHERTYPE, ETH_P_MACSEC, "encrypted MACsec"},
	{CONTENT_ETHERTYPE, ETH_P_1588, "PTP"},
	{CONTENT_IP, IPPROTO_ICMP, "ICMP"},
	{CONTENT_IP, IPPROTO_IGMP, "IGMP"},
	{CONTENT_IP, IPPROTO_GRE, "GRE of another version"},
	{CONTENT_IP, IPPROTO_ESP, "encrypted IPsec"},
	{CONTENT_IP, IPPROTO_ICMPV6, "ICMPv6"},
	{CONTENT_UDP, 0, "UDP"},
	{CONTENT_TCP, 0, "TCP"},
	{CONTENT_SHORT, 0, "cut or invalid header"},
	{CONTENT_FRAGMENT, 0, "IP fragment"},
	{CONTENT_MAC_CONTROL, 0, "PFC or pause"},
	{CONTENT_SFLOW, 0, "sFlow without packet samples"},
};

static struct phrase name(const struct content_kind *kind)
{
	for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++) {
		if (names[i].content == kind->content && names[i].number == kind->number)
			return phrase("%s", names[i].name);
	}
	switch (kind->content) {
	case CONTENT_LINK:
		return phrase("link type %s",
			      pcap_datalink_val_to_description_or_dlt(kind->number));
	case CONTENT_ETHERTYPE:
		return phrase("EtherType 0x%04x", kind->number);
	case CONTENT_IP:
		return phrase("IP protocol %u", kind->number);
	default:
		return phrase("%s port %u", kind->content == CONTENT_UDP ? "UDP" : "TCP",
			      kind->number);
	}
}

struct phrase phrase_content(const struct content_kind *kind)
{
	return kind->wrapper ? phrase("%s in %s", name(kind).text, wrapper_name(kind->wrapper))
			     : name(kind);
}

struct phrase phrase_contents(const struct contents *contents)
{
	struct phrase list = {""};

	for (unsigned int i = 0; i < contents->count && i < PHRASED_MAX; i++)
		list = phrase("%s%s%" PRIu64 " %s", list.text, i ? ", " : "",
			      contents->kinds[i].frames, phrase_content(&contents->kinds[i]).text);
	return contents->count > PHRASED_MAX ? phrase("%s and more", list.text) : list;
}
