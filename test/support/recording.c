/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/recording.h"

#include <limits.h>
#include <pcap/pcap.h>
#include <stdlib.h>
#include <string.h>

#include "support/unit.h"

const char *softroce_captures(void)
{
	return PCAPS_DIR "/softroce";
}

const char *public_captures(void)
{
	const char *folder = getenv("UROCE_PUBLIC_CAPTURES");

	if (!folder || !*folder)
		skip();
	return folder;
}

static void append(u_char *arg, const struct pcap_pkthdr *header, const u_char *bytes)
{
	struct recording *recording = (struct recording *)arg;
	const struct recorded_frame frame = {malloc(header->caplen), header->caplen};

	recording->frames = reallocarray(recording->frames, recording->count + 1, sizeof(frame));
	if (!recording->frames || !frame.bytes)
		abort();
	memcpy(frame.bytes, bytes, frame.len);
	recording->frames[recording->count++] = frame;
}

struct recording recording_load(const char *folder, const char *file)
{
	struct recording recording = {0};
	char error[PCAP_ERRBUF_SIZE];
	char path[PATH_MAX];
	pcap_t *pcap;

	snprintf(path, sizeof(path), "%s/%s", folder, file);
	pcap = pcap_open_offline(path, error);
	if (!pcap)
		fail_msg("%s", error);
	assert_int_equal(pcap_datalink(pcap), DLT_EN10MB);
	assert_int_equal(pcap_loop(pcap, -1, append, (u_char *)&recording), 0);
	pcap_close(pcap);
	return recording;
}

void recording_free(struct recording *recording)
{
	for (size_t i = 0; i < recording->count; i++)
		free(recording->frames[i].bytes);
	free(recording->frames);
	*recording = (struct recording){0};
}
