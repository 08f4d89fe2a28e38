/* SPDX-License-Identifier: BSD-3-Clause */
/* As in draft-ietf-opsawg-pcap and draft-ietf-opsawg-pcapng. */
#include "trace/read/file.h"

#include <byteswap.h>
#include <stdlib.h>
#include <sys/param.h>

#include "wire/bytes.h"

#define SECOND_NS 1000000000
#define INTERFACES_MAX 65536

#define PCAP_MICROSECONDS 0xa1b2c3d4
#define PCAP_NANOSECONDS 0xa1b23c4d
#define PCAP_KUZNETZOV 0xa1b2cd34 /* with longer record headers */
#define PCAPNG_BYTE_ORDER 0x1a2b3c4d

enum block {
	BLOCK_INTERFACE = 1,
	BLOCK_OLD_PACKET = 2,
	BLOCK_SIMPLE_PACKET = 3,
	BLOCK_PACKET = 6,
	BLOCK_JOURNAL = 9,
	BLOCK_CUSTOM = 0xbad,
	BLOCK_SECTION = 0x0a0d0d0a,
	BLOCK_CUSTOM_NO_COPY = 0x40000bad,
};

/* A block's type and length come before its body, and the length again after it. */
#define BLOCK_FRAMING_LEN 12

enum {
	OPTION_PACKET_FLAGS = 2,
	OPTION_NAME = 2,
	OPTION_SPEED = 8,
	OPTION_RESOLUTION = 9,
	OPTION_TIME_OFFSET = 14,
};

static uint16_t get16(const struct capture_file *file, const uint8_t *at)
{
	return file->is_big_endian ? get_be16(at) : bswap_16(get_be16(at));
}

static uint32_t get32(const struct capture_file *file, const uint8_t *at)
{
	return file->is_big_endian ? get_be32(at) : bswap_32(get_be32(at));
}

static uint64_t get64(const struct capture_file *file, const uint8_t *at)
{
	return file->is_big_endian ? get_be64(at) : bswap_64(get_be64(at));
}

static bool stop(struct capture_file *file, const char *reason)
{
	file->error = reason;
	return false;
}

static bool ends_early(struct capture_file *file)
{
	return stop(file, "the file ends in the middle of a frame");
}

static bool is_damaged(struct capture_file *file)
{
	return stop(file, "the file is damaged: a length in it is impossible");
}

static bool add_interface(struct capture_file *file, const struct interface *interface)
{
	const uint32_t count = file->interface_count;

	if (count == INTERFACES_MAX)
		return stop(file, "it has too many interfaces");
	if (powerof2(count)) {
		void *larger = reallocarray(file->interfaces, 2 * count + 1, sizeof(*interface));

		if (!larger)
			return stop(file, "out of memory");
		file->interfaces = larger;
	}
	file->interfaces[file->interface_count++] = *interface;
	return true;
}

static bool give(struct capture_file *file, const struct interface *interface, struct span bytes,
		 uint32_t wire_len, struct file_record *record)
{
	*record = (struct file_record){
		.number = ++file->frames,
		.time_ns = file->time_ns,
		.bytes = bytes,
		.interface = interface->hash,
		.link_bps = interface->bps,
		.link_type = interface->link_type,
		.is_snapped = bytes.len < wire_len,
	};
	return true;
}

static void set_time(struct capture_file *file, const struct interface *interface, uint64_t seconds,
		     uint64_t ticks)
{
	const double tick_ns = SECOND_NS / (double)interface->ticks_per_second;

	file->time_ns = interface->offset_ns + seconds * SECOND_NS +
			(uint64_t)((double)ticks * tick_ns + 0.001);
}

static bool start_pcap(struct capture_file *file, const uint8_t *at)
{
	struct interface interface = {0};
	uint32_t magic;

	file->is_big_endian = get_be16(at) == PCAP_MICROSECONDS >> 16;
	magic = get32(file, at);
	if (magic != PCAP_MICROSECONDS && magic != PCAP_NANOSECONDS && magic != PCAP_KUZNETZOV)
		return false;
	file->record_header_len = magic == PCAP_KUZNETZOV ? 24 : 16;
	interface.ticks_per_second = magic == PCAP_NANOSECONDS ? SECOND_NS : 1000000;

	at = source_take(file->source, 16);
	if (!at)
		return false;
	interface.link_type = (uint16_t)get32(file, at + 12); /* the high bits tell of an FCS */
	return add_interface(file, &interface);
}

static bool next_of_pcap(struct capture_file *file, struct file_record *record)
{
	const uint8_t *header = source_take(file->source, file->record_header_len);
	struct span bytes;
	uint32_t wire_len;

	if (!header)
		return ends_early(file);
	set_time(file, file->interfaces, get32(file, header), get32(file, header + 4));
	bytes.len = get32(file, header + 8);
	wire_len = get32(file, header + 12);
	if (bytes.len > SOURCE_TAKE_MAX)
		return is_damaged(file);
	bytes.at = source_take(file->source, bytes.len);
	return bytes.at ? give(file, file->interfaces, bytes, wire_len, record) : ends_early(file);
}

/* A section's length can be read only once its byte order is known. */
static bool start_section(struct capture_file *file, const uint8_t *header)
{
	const uint32_t big_endian_len = get_be32(header + 4);
	const uint8_t *magic = source_take(file->source, 4);
	uint32_t len;

	if (!magic)
		return ends_early(file);
	file->is_big_endian = get_be32(magic) == PCAPNG_BYTE_ORDER;
	file->interface_count = 0;
	len = file->is_big_endian ? big_endian_len : bswap_32(big_endian_len);
	if (get32(file, magic) != PCAPNG_BYTE_ORDER || len < BLOCK_FRAMING_LEN)
		return is_damaged(file);
	return source_skip(file->source, len - BLOCK_FRAMING_LEN) || ends_early(file);
}

/* Returns the option's code, or 0 after the last. */
static uint16_t next_option(const struct capture_file *file, struct span *options,
			    struct span *value)
{
	const uint8_t *header = span_take(options, 4);

	if (!header)
		return 0;
	value->len = get16(file, header + 2);
	value->at = span_take(options, roundup(value->len, 4));
	return value->at ? get16(file, header) : 0;
}

/* The high bit chooses powers of two. Returns 0 past 64 bits. */
static uint64_t ticks_per_second(uint8_t resolution)
{
	uint64_t ticks = 1;

	for (unsigned int i = 0; i < (resolution & 0x7fU); i++) {
		if (__builtin_mul_overflow(ticks, resolution & 0x80 ? 2 : 10, &ticks))
			return 0;
	}
	return ticks;
}

/* An interface is the same one in the next section, as where a ring's files were joined. */
static bool read_interface(struct capture_file *file, struct span body)
{
	const uint8_t *fixed = span_take(&body, 8);
	struct interface interface = {.hash = hash_add(0, file->interface_count),
				      .ticks_per_second = 1000000};
	struct span value;
	uint16_t code;

	if (!fixed)
		return is_damaged(file);
	interface.link_type = get16(file, fixed);
	interface.snap_len = get32(file, fixed + 4);
	while ((code = next_option(file, &body, &value))) {
		if (code == OPTION_RESOLUTION && value.len == 1)
			interface.ticks_per_second = ticks_per_second(value.at[0]);
		else if (code == OPTION_TIME_OFFSET && value.len == 8)
			interface.offset_ns = get64(file, value.at) * SECOND_NS;
		else if (code == OPTION_SPEED && value.len == 8)
			interface.bps = get64(file, value.at);
		for (uint32_t i = 0; code == OPTION_NAME && i < value.len; i++)
			interface.hash = hash_add(interface.hash, value.at[i]);
	}
	if (!interface.ticks_per_second)
		return stop(file, "an interface has an impossible time resolution");
	return add_interface(file, &interface);
}

static const struct interface *find_interface(struct capture_file *file, uint32_t index)
{
	if (index < file->interface_count)
		return &file->interfaces[index];
	stop(file, "a frame is from an interface that the file does not describe");
	return NULL;
}

static bool read_packet(struct capture_file *file, enum block type, struct span body,
			struct file_record *record)
{
	const uint8_t *fixed = span_take(&body, 20);
	const struct interface *interface;
	struct span bytes, value;
	uint64_t ticks;
	uint16_t code;

	if (!fixed || get32(file, fixed + 12) > body.len)
		return is_damaged(file);
	interface = find_interface(file,
				   type == BLOCK_PACKET ? get32(file, fixed) : get16(file, fixed));
	if (!interface)
		return false;
	ticks = (uint64_t)get32(file, fixed + 4) << 32 | get32(file, fixed + 8);
	set_time(file, interface, ticks / interface->ticks_per_second,
		 ticks % interface->ticks_per_second);
	bytes.len = get32(file, fixed + 12);
	bytes.at = span_take(&body, roundup(bytes.len, 4));
	give(file, interface, bytes, get32(file, fixed + 16), record);

	while ((code = next_option(file, &body, &value))) {
		if (code == OPTION_PACKET_FLAGS && value.len == 4)
			record->direction = get32(file, value.at) & 3;
	}
	return true;
}

/* It has no time of its own. */
static bool read_simple_packet(struct capture_file *file, struct span body,
			       struct file_record *record)
{
	const struct interface *interface = find_interface(file, 0);
	const uint8_t *wire_len = span_take(&body, 4);

	if (!interface)
		return false;
	if (!wire_len)
		return is_damaged(file);
	span_limit(&body, get32(file, wire_len));
	if (interface->snap_len)
		span_limit(&body, interface->snap_len);
	return give(file, interface, body, get32(file, wire_len), record);
}

/* Returns true if the block is a frame. `len` is that of its body. */
static bool read_block(struct capture_file *file, enum block type, uint32_t len,
		       struct file_record *record)
{
	static const struct interface none = {.link_type = LINK_NONE};
	struct span body = {.len = len};

	if (type != BLOCK_PACKET && type != BLOCK_OLD_PACKET && type != BLOCK_SIMPLE_PACKET &&
	    type != BLOCK_INTERFACE) {
		if (!source_skip(file->source, len + 4))
			return ends_early(file);
		return (type == BLOCK_JOURNAL || type == BLOCK_CUSTOM ||
			type == BLOCK_CUSTOM_NO_COPY) &&
		       give(file, &none, (struct span){(const uint8_t *)"", 0}, 0, record);
	}
	if (len + 4 > SOURCE_TAKE_MAX)
		return is_damaged(file);
	body.at = source_take(file->source, len + 4);
	if (!body.at)
		return ends_early(file);
	if (get32(file, body.at + len) != len + BLOCK_FRAMING_LEN)
		return is_damaged(file);

	if (type == BLOCK_INTERFACE) {
		read_interface(file, body);
		return false;
	}
	return type == BLOCK_SIMPLE_PACKET ? read_simple_packet(file, body, record)
					   : read_packet(file, type, body, record);
}

static bool next_block(struct capture_file *file, struct file_record *record)
{
	const uint8_t *header = source_take(file->source, 8);
	uint32_t len;

	if (!header)
		return ends_early(file);
	if (get_be32(header) == BLOCK_SECTION) {
		start_section(file, header);
		return false;
	}
	len = get32(file, header + 4);
	if (len < BLOCK_FRAMING_LEN || len % 4)
		return is_damaged(file);
	return read_block(file, get32(file, header), len - BLOCK_FRAMING_LEN, record);
}

bool file_start(struct capture_file *file)
{
	const uint8_t *header = source_take(file->source, 8);

	if (!header)
		return false;
	file->is_pcapng = get_be32(header) == BLOCK_SECTION;
	return file->is_pcapng ? start_section(file, header) : start_pcap(file, header);
}

bool file_next(struct capture_file *file, struct file_record *record)
{
	while (!file->error && !source_is_at_end(file->source)) {
		if (file->is_pcapng ? next_block(file, record) : next_of_pcap(file, record))
			return true;
	}
	return false;
}
