/* SPDX-License-Identifier: BSD-3-Clause */
#include "playback/playback.h"

#include <errno.h>
#include <pcap/pcap.h>
#include <stdlib.h>

#include "playback/play.h"

#define HOSTS_MAX 1024
#define SECOND_NS 1000000000

static int add_host(struct playback *playback, const struct ip_addr *address)
{
	for (size_t i = 0; i < playback->host_count; i++) {
		if (ip_equal(&playback->hosts[i], address))
			return 0;
	}
	if (playback->host_count == HOSTS_MAX)
		return -E2BIG;
	if (!ip_is_multicast(address))
		playback->hosts[playback->host_count++] = *address;
	return 0;
}

static int learn(struct playback *playback)
{
	struct conversations *all = &playback->conversations;
	int result = conversations_find(all, &playback->recording.frames);

	for (size_t i = 0; !result && i < all->count; i++)
		result = all->at[i].script.count ? conversation_learn(&all->at[i]) : 0;
	playback->hosts = calloc(HOSTS_MAX, sizeof(*playback->hosts));
	if (!playback->hosts)
		return -ENOMEM;
	RECORDS_FOREACH(record, &playback->recording.frames) {
		result = result ? result : add_host(playback, &record->packet.src);
		result = result ? result : add_host(playback, &record->packet.dst);
	}
	return result;
}

int playback_open(struct playback *playback, const char *path, struct error *error)
{
	int result = recording_load(&playback->recording, path, playback->watcher, error);

	if (result)
		return result;
	playback->played.action = "played";
	result = learn(playback);
	if (result == -E2BIG)
		return error_set(error, E2BIG,
				 "it has more than %d connections (%d without their CM exchanges) "
				 "or %d hosts: filter it first",
				 CONVERSATIONS_MAX, CONVERSATIONS_MAX / 2, HOSTS_MAX);
	if (result)
		return error_set(error, -result, "%s", strerror(-result));
	if (!playback->conversations.count)
		return error_set(error, EINVAL,
				 "it holds no request, only CNPs or the end of a CM exchange");
	return 0;
}

static void note_omissions(const struct conversation *conversation, uint8_t end,
			   struct omissions *omissions)
{
	const struct stream *stream = &conversation->streams[end];

	if (conversation->obstacle) {
		omissions->blocked = omissions->blocked ? omissions->blocked : conversation;
		return;
	}
	RECORDS_FOREACH(record, &conversation->script)
		omissions->stale += record->stale && record->from == end;
	for (uint32_t i = 0; i < stream->message_count; i++)
		omissions->unanswered += !stream->messages[i].ends;
	omissions->msn |= conversation->streams[!end].msn_stands_still;
}

static int play_end(struct playback *playback, const struct play_config *config,
		    struct verdict *verdict, struct error *error)
{
	struct verdict part = {0};
	int result = playback->machine.has_eal ? 0 : machine_start(&playback->machine, error);

	if (result)
		return result;
	if (conversation_is_datagrams(config->conversation) && config->end == 1)
		result = play_datagram_receiver(config, &part);
	else
		result = play(config, &part);
	verdict_merge(verdict, &part);
	return result ? error_set(error, -result, "%s", strerror(-result)) : 0;
}

int playback_play(struct playback *playback, const struct ip_addr *host, struct verdict *verdict,
		  struct omissions *omissions, struct error *error)
{
	int result = 0;

	*verdict = (struct verdict){0};
	*omissions = (struct omissions){0};
	for (size_t i = 0; !result && i < 2 * playback->conversations.count; i++) {
		const struct conversation *conversation = &playback->conversations.at[i / 2];
		const struct play_config config = {
			.machine = &playback->machine,
			.conversation = conversation,
			.address = *host,
			.end = i % 2,
			.watcher = playback->watcher,
			.played = &playback->played,
			.transcript = playback->transcribes ? &playback->transcript : NULL,
			.transcribes_arrivals = playback->transcribes_arrivals,
		};

		if (!conversation->script.count)
			continue;
		if (ip_equal(host, &conversation->ends[config.end].address))
			note_omissions(conversation, config.end, omissions);
		if (!conversation->obstacle)
			result = play_end(playback, &config, verdict, error);
	}
	return result;
}

static void dump(pcap_dumper_t *dumper, const struct record *record)
{
	const struct pcap_pkthdr header = {
		.ts = {(time_t)(record->time_ns / SECOND_NS),
		       (suseconds_t)(record->time_ns % SECOND_NS)},
		.caplen = record->len,
		.len = record->len,
	};

	pcap_dump((u_char *)dumper, &header, record->bytes);
}

int playback_write(struct playback *playback, const char *path, struct error *error)
{
	pcap_t *pcap = pcap_open_dead_with_tstamp_precision(DLT_EN10MB, UINT16_MAX,
							    PCAP_TSTAMP_PRECISION_NANO);
	pcap_dumper_t *dumper = pcap ? pcap_dump_open(pcap, path) : NULL;
	int result = 0;

	if (dumper) {
		records_sort(&playback->transcript);
		RECORDS_FOREACH(record, &playback->transcript)
			dump(dumper, record);
		if (pcap_dump_flush(dumper) != 0 || ferror(pcap_dump_file(dumper)))
			result =
				error_set(error, EIO, "cannot write %s: %s", path, strerror(errno));
		pcap_dump_close(dumper);
	} else {
		result = error_set(error, EIO, "cannot write %s", pcap ? pcap_geterr(pcap) : path);
	}
	if (pcap)
		pcap_close(pcap);
	return result;
}

void playback_close(struct playback *playback)
{
	machine_stop(&playback->machine);
	conversations_free(&playback->conversations);
	records_free(&playback->recording.frames);
	records_free(&playback->transcript);
	free(playback->hosts);
}
