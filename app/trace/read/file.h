/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The pcap and pcapng formats. libpcap reads only those pcapng files whose interfaces are all
 * alike, and does not say on which of them a frame was seen.
 */
#pragma once

#include "trace/read/source.h"
#include "trace/read/span.h"

/* For a block that Wireshark numbers as a frame, though it holds none. */
#define LINK_NONE UINT16_MAX

struct file_record {
	uint64_t number; /* from 1, as Wireshark counts */
	uint64_t time_ns;
	struct span bytes;
	uint64_t interface; /* a hash */
	uint64_t link_bps;  /* 0 if the file does not say */
	uint16_t link_type; /* a LINKTYPE_ value */
	uint8_t direction;  /* 1 for in, 2 for out, or 0 */
	bool is_snapped;    /* the snap length cut it */
};

/* Starts as zeros, but for `source`. */
struct capture_file {
	struct source *source;
	bool is_pcapng;
	bool is_big_endian;
	uint32_t record_header_len; /* of pcap */
	struct interface {
		uint64_t hash;
		uint64_t ticks_per_second;
		uint64_t offset_ns;
		uint64_t bps;
		uint32_t snap_len;
		uint16_t link_type;
	} * interfaces; /* of the present section; for the owner to free() */
	uint32_t interface_count;
	uint64_t frames;
	uint64_t time_ns;  /* of the latest frame */
	const char *error; /* why it stopped before the end, or NULL */
};

/* Reads the file's header. False if there is none. */
bool file_start(struct capture_file *file);

/* False at the end. The record's bytes last until the next call. */
bool file_next(struct capture_file *file, struct file_record *record);
