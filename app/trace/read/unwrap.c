/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Each function here reads one header, and returns the EtherType of what follows it, or END once
 * it has set the envelope's content. Trailers and an FCS need no code, since IP gives its length.
 */
#include "trace/read/unwrap.h"

#include <linux/if_ether.h>
#include <netinet/in.h>
#include <pcap/dlt.h>

#include "trace/read/ip.h"
#include "wire/address.h"
#include "wire/ipv4_sum.h"

#define HEADERS_WALKED_MAX 64
#define END 0

/* DLT_RAW is 12 or 14 on some systems, and files are meant to hold this in its place. */
#define LINKTYPE_RAW 101
#define LINKTYPE_RAW_BSD 14

#define ETH_P_CISCO_METADATA 0x8909
#define ETH_P_ROCE_V1 0x8915
#define ETH_P_VN_TAG 0x8926
#define ETH_P_8021BR 0x893f
#define ETH_P_SPECTRUM 0x8949
#define ETH_P_ARISTA 0xd28b

#define IPPROTO_ETHERIP 97

enum {
	PORT_GRE = 4754,
	PORT_VXLAN = 4789,
	PORT_VXLAN_GPE = 4790,
	PORT_GENEVE = 6081,
	PORT_SFLOW = 6343,
	PORT_MPLS = 6635,
	PORT_VXLAN_LINUX = 8472,
	PORT_TZSP = 37008,
};

enum {
	GRE_CHECKSUM = 0x8000,
	GRE_ROUTING = 0x4000,
	GRE_KEY = 0x2000,
	GRE_SEQUENCE = 0x1000,
	GRE_VERSION = 0x0007,
};

static uint16_t finish(struct envelope *envelope, enum content content, uint16_t number)
{
	envelope->content = content;
	envelope->number = number;
	return END;
}

/* Until something else is found, the content is CONTENT_SHORT. */
static const uint8_t *take(struct envelope *envelope, uint32_t len)
{
	return span_take(&envelope->rest, len);
}

static void add_to_point(struct envelope *envelope, uint64_t word)
{
	envelope->point = hash_add(envelope->point, word);
}

static void add_to_place(struct envelope *envelope, uint64_t word)
{
	envelope->place = hash_add(envelope->place, word);
	add_to_point(envelope, word);
}

static void note(struct envelope *envelope, enum wrapper wrapper)
{
	envelope->wrappers |= 1U << wrapper;
	envelope->innermost = wrapper;
}

void unwrap_enter(struct envelope *envelope, enum wrapper wrapper)
{
	note(envelope, wrapper);
	envelope->dst_mac = envelope->src_mac = NULL;
	envelope->vlan_tci = 0;
}

/* Smaller values are lengths, after which comes LLC. */
static uint16_t type_at(struct envelope *envelope, const uint8_t *at)
{
	const uint16_t type = get_be16(at);

	return type >= ETH_P_802_3_MIN ? type : finish(envelope, CONTENT_ETHERTYPE, ETH_P_802_2);
}

/* A header that ends with the type of the next. */
static uint16_t skip_tag(struct envelope *envelope, uint32_t len)
{
	const uint8_t *tag = take(envelope, len);

	return tag ? type_at(envelope, tag + len - 2) : END;
}

static uint16_t skip_to_ethernet(struct envelope *envelope, enum wrapper wrapper, uint32_t len)
{
	unwrap_enter(envelope, wrapper);
	return take(envelope, len) ? ETH_P_TEB : END;
}

/* The source is no part of the point, because some switches write a timestamp over it. */
static uint16_t ethernet(struct envelope *envelope)
{
	const uint8_t *header = take(envelope, ETHERNET_LEN);

	if (!header)
		return END;
	envelope->dst_mac = header;
	envelope->src_mac = header + MAC_LEN;
	add_to_point(envelope, get_be64(header) >> 16);
	return type_at(envelope, header + 2 * MAC_LEN);
}

static uint16_t vlan(struct envelope *envelope)
{
	const uint8_t *tag = take(envelope, VLAN_TAG_LEN);

	if (!tag)
		return END;
	envelope->vlan_tci = get_be16(tag);
	add_to_point(envelope, envelope->vlan_tci & VLAN_ID_MASK);
	return type_at(envelope, tag + 2);
}

/* Subtype 1 is a timestamp, whose version says whether it has 64 bits or 48. */
static uint16_t arista(struct envelope *envelope)
{
	const uint8_t *header = take(envelope, 4);

	if (!header)
		return END;
	if (get_be16(header) != 1)
		return finish(envelope, CONTENT_ETHERTYPE, ETH_P_ARISTA);
	note(envelope, WRAPPER_ARISTA);
	return skip_tag(envelope, (header[3] & 0x20 ? 6 : 8) + 2);
}

/* Readable where it only authenticates. */
static uint16_t macsec(struct envelope *envelope)
{
	enum {
		HAS_CHANNEL = 0x20,
		IS_ENCRYPTED = 0x08
	};
	const uint8_t *header = take(envelope, 6);

	if (!header)
		return END;
	if (header[0] & IS_ENCRYPTED)
		return finish(envelope, CONTENT_ETHERTYPE, ETH_P_MACSEC);
	note(envelope, WRAPPER_MACSEC);
	return skip_tag(envelope, (header[0] & HAS_CHANNEL ? 8 : 0) + 2);
}

static bool looks_like_ethernet(struct span span, uint32_t offset)
{
	const uint8_t *header = span_take(&span, offset) ? span_take(&span, ETHERNET_LEN) : NULL;
	const uint16_t type = header ? get_be16(header + 2 * MAC_LEN) : 0;

	return type == ETH_P_IP || type == ETH_P_IPV6 || type == ETH_P_8021Q ||
	       type == ETH_P_8021AD || type == ETH_P_PAUSE;
}

/* Nothing names what follows the labels: IP, or Ethernet with or without a control word. */
static uint16_t mpls(struct envelope *envelope)
{
	const struct span *rest = &envelope->rest;
	const uint8_t *label = take(envelope, 4);

	note(envelope, WRAPPER_MPLS);
	if (!label)
		return END;
	add_to_point(envelope, get_be32(label));
	if (!(label[2] & 1))
		return ETH_P_MPLS_UC;
	if (rest->len < IPV4_LEN)
		return END;
	if ((rest->at[0] == 0x45 && ipv4_checksum(ipv4_header_sum(rest->at)) == 0) ||
	    (rest->at[0] >> 4 == 6 && rest->at[6] == IPPROTO_UDP))
		return ETH_P_IP;
	if (rest->at[0] == 0 && looks_like_ethernet(*rest, 4))
		return skip_to_ethernet(envelope, WRAPPER_MPLS, 4);
	return looks_like_ethernet(*rest, 0) ? skip_to_ethernet(envelope, WRAPPER_MPLS, 0)
					     : ETH_P_IP;
}

/* VXLAN-GPE and NSH number their next protocols alike. */
static uint16_t next_protocol(struct envelope *envelope, uint8_t protocol)
{
	static const uint16_t types[] = {
		[1] = ETH_P_IP, ETH_P_IPV6, ETH_P_TEB, ETH_P_NSH, ETH_P_MPLS_UC};

	if (protocol && protocol < sizeof(types) / sizeof(types[0]))
		return types[protocol];
	return finish(envelope, CONTENT_ETHERTYPE, 0);
}

static uint16_t nsh(struct envelope *envelope)
{
	const uint8_t *header = envelope->rest.len >= 4 ? envelope->rest.at : NULL;

	unwrap_enter(envelope, WRAPPER_NSH);
	if (!header || !take(envelope, (header[1] & 0x3fU) * 4))
		return END;
	return next_protocol(envelope, header[3]);
}

/* Types II and III, of draft-foschiano-erspan. Some switches send III under II's GRE type. */
static uint16_t erspan(struct envelope *envelope)
{
	enum {
		TRUNCATED = 0x0400,
		SESSION = 0x03ff,
		FRAME_TYPE = 0x7c00,
		HARDWARE_AND_DIRECTION = 0x03f8,
		HAS_SUBHEADER = 0x0001,
	};
	const uint8_t *header = take(envelope, 8), *more;
	uint16_t flags;

	if (!header)
		return END;
	envelope->is_truncated |= (get_be16(header + 2) & TRUNCATED) != 0;
	add_to_place(envelope, get_be16(header + 2) & SESSION);
	if (header[0] >> 4 != 2) {
		add_to_point(envelope, get_be32(header + 4)); /* the port's index */
		return skip_to_ethernet(envelope, WRAPPER_ERSPAN_2, 0);
	}
	unwrap_enter(envelope, WRAPPER_ERSPAN_3);
	more = take(envelope, 4);
	if (!more)
		return END;
	flags = get_be16(more + 2);
	add_to_point(envelope, flags & HARDWARE_AND_DIRECTION);
	if ((flags & HAS_SUBHEADER) && !take(envelope, 8))
		return END;
	return flags & FRAME_TYPE ? ETH_P_IP : ETH_P_TEB;
}

static uint16_t gre(struct envelope *envelope)
{
	const uint8_t *header = take(envelope, 4);
	uint16_t flags, type;

	if (!header)
		return END;
	flags = get_be16(header);
	type = get_be16(header + 2);
	if (flags & (GRE_ROUTING | GRE_VERSION))
		return finish(envelope, CONTENT_IP, IPPROTO_GRE);
	if (!take(envelope,
		  4 * __builtin_popcount(flags & (GRE_CHECKSUM | GRE_KEY | GRE_SEQUENCE))))
		return END;

	if (type == ETH_P_ERSPAN && !(flags & GRE_SEQUENCE))
		return skip_to_ethernet(envelope, WRAPPER_ERSPAN_1, 0);
	if (type == ETH_P_ERSPAN || type == ETH_P_ERSPAN2)
		return erspan(envelope);
	/* NVIDIA's switches put a header of their own before the frame. */
	if (type == ETH_P_SPECTRUM)
		return skip_to_ethernet(envelope, WRAPPER_SPECTRUM, 22);
	unwrap_enter(envelope, flags == GRE_KEY && type == ETH_P_TEB ? WRAPPER_NVGRE : WRAPPER_GRE);
	return type_at(envelope, header + 2);
}

static uint16_t vxlan_gpe(struct envelope *envelope)
{
	enum {
		HAS_PROTOCOL = 0x04
	};
	const uint8_t *header = take(envelope, 8);

	unwrap_enter(envelope, WRAPPER_VXLAN_GPE);
	if (!header)
		return END;
	return header[0] & HAS_PROTOCOL ? next_protocol(envelope, header[3]) : ETH_P_TEB;
}

static uint16_t geneve(struct envelope *envelope)
{
	const uint8_t *header = take(envelope, 8);

	unwrap_enter(envelope, WRAPPER_GENEVE);
	if (!header || !take(envelope, (header[0] & 0x3fU) * 4))
		return END;
	return type_at(envelope, header + 2);
}

static uint16_t tzsp(struct envelope *envelope)
{
	enum {
		TAG_PADDING,
		TAG_END,
		CARRIES_ETHERNET = 1
	};
	const uint8_t *header = take(envelope, 4), *tag, *len;

	if (!header || get_be16(header + 2) != CARRIES_ETHERNET)
		return finish(envelope, CONTENT_UDP, PORT_TZSP);
	unwrap_enter(envelope, WRAPPER_TZSP);
	while ((tag = take(envelope, 1)) && *tag != TAG_END) {
		if (*tag != TAG_PADDING && !((len = take(envelope, 1)) && take(envelope, *len)))
			return END;
	}
	return tag ? ETH_P_TEB : END;
}

/* Clouds and hypervisors put VXLAN on ports of their own. */
static bool looks_like_vxlan(struct span span)
{
	return looks_like_ethernet(span, 8) && get_be32(span.at) == 0x08000000 && span.at[7] == 0;
}

static uint16_t lower_port(const uint8_t *ports)
{
	return get_be16(ports) < get_be16(ports + 2) ? get_be16(ports) : get_be16(ports + 2);
}

static uint16_t udp(struct envelope *envelope)
{
	const uint8_t *header = take(envelope, UDP_LEN);

	if (!header)
		return END;
	switch (get_be16(header + 2)) {
	case PORT_GRE:
		return gre(envelope);
	case PORT_VXLAN:
		/* The two can share a port, and GPE's flags tell them apart. */
		if (envelope->rest.len && envelope->rest.at[0] == 0x0c)
			return vxlan_gpe(envelope);
		/* fallthrough */
	case PORT_VXLAN_LINUX:
		return skip_to_ethernet(envelope, WRAPPER_VXLAN, 8);
	case PORT_VXLAN_GPE:
		return vxlan_gpe(envelope);
	case PORT_GENEVE:
		return geneve(envelope);
	case PORT_SFLOW:
		return finish(envelope, CONTENT_SFLOW, 0);
	case PORT_MPLS:
		unwrap_enter(envelope, WRAPPER_MPLS);
		return ETH_P_MPLS_UC;
	case PORT_TZSP:
		return tzsp(envelope);
	default:
		if (looks_like_vxlan(envelope->rest))
			return skip_to_ethernet(envelope, WRAPPER_VXLAN, 8);
		return finish(envelope, CONTENT_UDP, lower_port(header));
	}
}

static uint16_t ip_payload(struct envelope *envelope, uint8_t protocol)
{
	switch (protocol) {
	case IPPROTO_UDP:
		return udp(envelope);
	case IPPROTO_TCP:
		return envelope->rest.len < 4
			       ? END
			       : finish(envelope, CONTENT_TCP, lower_port(envelope->rest.at));
	case IPPROTO_GRE:
		return gre(envelope);
	case IPPROTO_IPIP:
	case IPPROTO_IPV6:
		unwrap_enter(envelope, WRAPPER_IP);
		return ETH_P_IP;
	case IPPROTO_MPLS:
		unwrap_enter(envelope, WRAPPER_MPLS);
		return ETH_P_MPLS_UC;
	case IPPROTO_ETHERIP:
		return skip_to_ethernet(envelope, WRAPPER_ETHERNET, 2);
	case IPPROTO_ETHERNET:
		return skip_to_ethernet(envelope, WRAPPER_ETHERNET, 0);
	default:
		return finish(envelope, CONTENT_IP, protocol);
	}
}

/* Either version, whatever the type said. */
static uint16_t ip(struct envelope *envelope, bool stops_at_fragment)
{
	struct ip_packet packet;

	if (!ip_packet_read(&packet, envelope->rest))
		return END;
	add_to_point(envelope, packet.hop_limit);
	if (packet.offset)
		return finish(envelope, CONTENT_FRAGMENT, 0);
	if (packet.protocol == IPPROTO_UDP && packet.payload.len >= UDP_LEN &&
	    get_be16(packet.payload.at + 2) == ROCE_UDP_PORT)
		return finish(envelope, CONTENT_ROCE_V2, 0);
	if (packet.has_more && stops_at_fragment)
		return finish(envelope, CONTENT_FRAGMENT, 0);

	for (uint32_t at = 0; at < packet.addresses.len; at += 8)
		add_to_point(envelope, get_be64(packet.addresses.at + at));
	envelope->rest = packet.payload;
	return ip_payload(envelope, packet.protocol);
}

static uint16_t step(struct envelope *envelope, uint16_t type, bool stops_at_fragment)
{
	switch (type) {
	case ETH_P_TEB:
		return ethernet(envelope);
	case ETH_P_IP:
	case ETH_P_IPV6:
		return ip(envelope, stops_at_fragment);
	case ETH_P_8021Q:
	case ETH_P_8021AD:
	case ETH_P_QINQ1:
	case ETH_P_QINQ2:
		return vlan(envelope);
	case ETH_P_VN_TAG:
		return skip_tag(envelope, 6);
	case ETH_P_8021BR:
	case ETH_P_CISCO_METADATA:
		return skip_tag(envelope, 8);
	case ETH_P_ARISTA:
		return arista(envelope);
	case ETH_P_MACSEC:
		return macsec(envelope);
	case ETH_P_8021AH:
		return skip_to_ethernet(envelope, WRAPPER_PBB, 4);
	case ETH_P_MPLS_UC:
	case ETH_P_MPLS_MC:
		return mpls(envelope);
	case ETH_P_NSH:
		return nsh(envelope);
	case ETH_P_PAUSE:
		return finish(envelope, CONTENT_MAC_CONTROL, 0);
	case ETH_P_ROCE_V1:
		return finish(envelope, CONTENT_ROCE_V1, 0);
	default:
		return finish(envelope, CONTENT_ETHERTYPE, type);
	}
}

static void walk(struct envelope *envelope, uint16_t type, bool stops_at_fragment)
{
	for (unsigned int headers = 0; type != END && headers < HEADERS_WALKED_MAX; headers++) {
		const bool is_ip = type == ETH_P_IP || type == ETH_P_IPV6;

		type = step(envelope, type, stops_at_fragment);
		stops_at_fragment &= !is_ip;
	}
}

void unwrap(struct envelope *envelope, uint16_t type)
{
	envelope->content = CONTENT_SHORT;
	walk(envelope, type, false);
}

/* A cooked header has the sender's address only, and says which way the packet went. */
static uint16_t cooked(struct envelope *envelope)
{
	const uint8_t *header = take(envelope, 16);

	if (!header)
		return END;
	envelope->src_mac = get_be16(header + 4) == MAC_LEN ? header + 6 : NULL;
	add_to_point(envelope, get_be16(header));
	return type_at(envelope, header + 14);
}

static uint16_t cooked_2(struct envelope *envelope)
{
	const uint8_t *header = take(envelope, 20);

	if (!header)
		return END;
	envelope->src_mac = header[11] == MAC_LEN ? header + 12 : NULL;
	add_to_place(envelope, get_be32(header + 4));
	add_to_point(envelope, header[10]);
	return type_at(envelope, header);
}

static uint16_t link_header(struct envelope *envelope, uint16_t link_type)
{
	switch (link_type) {
	case DLT_EN10MB:
		return ETH_P_TEB;
	case DLT_LINUX_SLL:
		return cooked(envelope);
	case DLT_LINUX_SLL2:
		return cooked_2(envelope);
	case DLT_NULL:
	case DLT_LOOP:
		return take(envelope, 4) ? ETH_P_IP : END;
	case DLT_RAW:
	case LINKTYPE_RAW:
	case LINKTYPE_RAW_BSD:
	case DLT_IPV4:
	case DLT_IPV6:
		return ETH_P_IP;
	default:
		return finish(envelope, CONTENT_LINK, link_type);
	}
}

bool unwrap_knows_link(uint16_t link_type)
{
	struct envelope empty = {.content = CONTENT_SHORT};

	link_header(&empty, link_type);
	return empty.content != CONTENT_LINK;
}

void unwrap_record(struct envelope *envelope, const struct file_record *record,
		   bool stops_at_fragment)
{
	*envelope = (struct envelope){
		.content = CONTENT_SHORT,
		.rest = record->bytes,
		.place = record->interface,
		.point = hash_add(record->interface, record->direction),
	};
	walk(envelope, link_header(envelope, record->link_type), stops_at_fragment);
}
