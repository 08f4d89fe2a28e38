/* SPDX-License-Identifier: BSD-3-Clause */
#include "trace/read/fragments.h"

#include <stdlib.h>

#include "trace/read/ip.h"
#include "wire/bytes.h"

void fragments_free(struct fragments *fragments)
{
	for (unsigned int i = 0; i < FRAGMENTS_AHEAD; i++)
		free(fragments->held[i].copy);
}

/* 0 is the present record. */
static struct held_record *ahead(struct fragments *fragments, unsigned int distance)
{
	return &fragments->held[(fragments->first + distance - 1) % FRAGMENTS_AHEAD];
}

static bool hold(struct held_record *held, const struct file_record *record,
		 struct capture_file *file)
{
	uint8_t *copy = malloc(record->bytes.len + 1);

	if (!copy) {
		file->error = "out of memory";
		return false;
	}
	held->record = *record;
	held->record.bytes.at = memcpy(copy, record->bytes.at, record->bytes.len);
	held->is_joined = false;
	free(held->copy);
	held->copy = copy;
	return true;
}

bool fragments_next(struct fragments *fragments, struct capture_file *file,
		    struct file_record *record)
{
	fragments->present_is_held = fragments->count > 0;
	if (!fragments->count)
		return file_next(file, record);
	fragments->first++;
	fragments->count--;
	*record = ahead(fragments, 0)->record;
	return true;
}

static bool reach(struct fragments *fragments, struct capture_file *file, unsigned int distance)
{
	struct file_record record;

	if (distance <= fragments->count)
		return true;
	if (distance == FRAGMENTS_AHEAD || !file_next(file, &record) ||
	    !hold(ahead(fragments, distance), &record, file))
		return false;
	fragments->count++;
	return true;
}

static bool read_fragment(const struct held_record *held, uint32_t ip_offset,
			  struct ip_packet *packet)
{
	struct span span = held->record.bytes;

	return !held->is_joined && span_take(&span, ip_offset) && ip_packet_read(packet, span) &&
	       (packet->offset || packet->has_more);
}

/* The fragments of a packet come the same way, and so have link headers of the same length. */
static struct held_record *find(struct fragments *fragments, struct capture_file *file,
				uint32_t ip_offset, const struct ip_packet *sibling,
				uint32_t offset, struct ip_packet *found)
{
	for (unsigned int distance = 0; reach(fragments, file, distance); distance++) {
		struct held_record *held = ahead(fragments, distance);

		if (held->record.interface == ahead(fragments, 0)->record.interface &&
		    read_fragment(held, ip_offset, found) && found->offset == offset &&
		    found->id == sibling->id && found->addresses.len == sibling->addresses.len &&
		    memcmp(found->addresses.at, sibling->addresses.at, found->addresses.len) == 0)
			return held;
	}
	return NULL;
}

bool fragments_join(struct fragments *fragments, struct capture_file *file,
		    struct file_record *record, uint32_t ip_offset)
{
	uint8_t *const joined = fragments->joined;
	struct ip_packet present, part;
	struct held_record *held;
	uint32_t header_len, len;

	if (!fragments->present_is_held && !hold(ahead(fragments, 0), record, file))
		return false;
	if (!read_fragment(ahead(fragments, 0), ip_offset, &present))
		return false;
	held = find(fragments, file, ip_offset, &present, 0, &part);
	if (!held)
		return false;
	len = header_len = (uint32_t)(part.payload.at - held->copy);
	if (header_len + part.payload.len > FRAGMENTS_JOINED_MAX)
		return false;
	memcpy(joined, held->copy, header_len);
	put_be16(joined + (part.offset_field - held->copy), 0);

	while (held && len + part.payload.len <= FRAGMENTS_JOINED_MAX) {
		memcpy(joined + len, part.payload.at, part.payload.len);
		len += part.payload.len;
		held->is_joined = true;
		record->is_snapped |= held->record.is_snapped;
		if (!part.has_more || part.is_cut)
			break;
		held = find(fragments, file, ip_offset, &present, len - header_len, &part);
	}
	ip_header_set_len(joined + ip_offset, len - ip_offset);
	record->bytes = (struct span){joined, len};
	return true;
}
