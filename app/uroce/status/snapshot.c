/* SPDX-License-Identifier: BSD-3-Clause */
#include "snapshot.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "wire/address.h"

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_qps(const void *first, const void *second)
{
	const struct abi_qp_status *a = first, *b = second;
	const int orders[] = {
		COMPARE(b->tx_bits_per_second + b->rx_bits_per_second,
			a->tx_bits_per_second + a->rx_bits_per_second),
		COMPARE(b->state >= IBV_QPS_SQE, a->state >= IBV_QPS_SQE),
		COMPARE(a->pid, b->pid),
		COMPARE(a->qpn, b->qpn),
	};

	for (size_t i = 0; i < COUNT_OF(orders); i++) {
		if (orders[i])
			return orders[i];
	}
	return 0;
}

/* Returns NULL if it can't. */
static void *read_whole(int fd, size_t *size)
{
	struct stat about;
	void *bytes = fstat(fd, &about) == 0 ? malloc((size_t)about.st_size + 1) : NULL;

	if (bytes && pread(fd, bytes, (size_t)about.st_size, 0) == about.st_size) {
		*size = (size_t)about.st_size;
		return bytes;
	}
	free(bytes);
	return NULL;
}

int snapshot_take(struct snapshot *snapshot, const char *socket, struct abi_reply *reply)
{
	struct abi_request request = {.op = ABI_STATUS};
	struct abi_fds fds;
	const int error = cli_call(socket, &request, reply, &fds);
	size_t size = 0;

	*snapshot = (struct snapshot){0};
	if (error)
		return error;
	if (fds.count == 2) {
		char *text = read_whole(fds.list[0], &size);

		snapshot->status = json_loadb(text, size, 0, NULL);
		free(text);
		snapshot->qps = read_whole(fds.list[1], &size);
	}
	abi_fds_close(&fds);
	if (!snapshot->status || !snapshot->qps) {
		snapshot_free(snapshot);
		return -EBADMSG;
	}
	snapshot->qp_count = size / sizeof(snapshot->qps[0]);
	qsort(snapshot->qps, snapshot->qp_count, sizeof(snapshot->qps[0]), compare_qps);
	return 0;
}

void snapshot_free(struct snapshot *snapshot)
{
	json_decref(snapshot->status);
	free(snapshot->qps);
	*snapshot = (struct snapshot){0};
}

static void keep_rows(json_t *parent, const char *member, pid_t pid)
{
	json_t *kept = json_array();
	json_t *row;
	size_t index;

	json_array_foreach(json_object_get(parent, member), index, row) {
		if (member_number(row, "pid") == pid)
			json_array_append(kept, row);
	}
	json_object_set_new(parent, member, kept);
}

void snapshot_keep_pid(struct snapshot *snapshot, pid_t pid)
{
	size_t kept = 0;
	json_t *device;
	size_t index;

	if (pid == ANY_PID)
		return;
	keep_rows(snapshot->status, "clients", pid);
	keep_rows(snapshot->status, "listeners", pid);
	keep_rows(snapshot->status, "failures", pid);
	json_array_foreach(json_object_get(snapshot->status, "devices"), index, device)
		keep_rows(device, "srqs", pid);
	for (size_t i = 0; i < snapshot->qp_count; i++) {
		if (snapshot->qps[i].pid == pid)
			snapshot->qps[kept++] = snapshot->qps[i];
	}
	snapshot->qp_count = kept;
}

static void put_number(json_t *object, const char *member, uint64_t value, bool known)
{
	json_object_set_new_nocheck(object, member,
				    known ? json_integer((json_int_t)value) : json_null());
}

static json_t *describe_qp(const struct abi_qp_status *qp)
{
	char text[IP_TEXT_MAX];
	struct ip_addr peer;
	json_t *object;

	memcpy(&peer, qp->peer, sizeof(peer));
	object = json_pack("{s:i, s:s?, s:s?, s:i, s:s?}", "qpn", (int)qp->qpn, "type",
			   abi_qp_type_name(qp->type), "state", abi_qp_state_name(qp->state), "pid",
			   qp->pid, "peer", qp->has_peer ? ip_format(&peer, text) : NULL);
#define PUT(field, known) put_number(object, #field, qp->field, known)
	PUT(peer_qpn, qp->has_peer);
	PUT(worker, true);
	PUT(mtu, qp->mtu);
	PUT(send_psn, true);
	PUT(receive_psn, true);
	PUT(replay_entries, true);
	PUT(replay_size, true);
	PUT(receives_available, true);
	PUT(srq, qp->srq);
	PUT(window_bytes, qp->window_bytes);
	PUT(round_trip_ns, qp->round_trip_ns);
	PUT(retransmits, true);
	PUT(rnr_waits, true);
	PUT(rnr_refusals, true);
	PUT(tx_payload_bytes, true);
	PUT(rx_payload_bytes, true);
	PUT(tx_bits_per_second, true);
	PUT(rx_bits_per_second, true);
	PUT(paced_bits_per_second, qp->paced_bits_per_second);
#undef PUT
	return object;
}

json_t *snapshot_list_qps(const struct snapshot *snapshot, size_t device, size_t limit,
			  size_t *total)
{
	json_t *list = json_array();
	size_t count = 0;

	for (size_t i = 0; i < snapshot->qp_count; i++) {
		if ((device == ANY_DEVICE || snapshot->qps[i].device == device) && count++ < limit)
			json_array_append_new(list, describe_qp(&snapshot->qps[i]));
	}
	if (total)
		*total = count;
	return list;
}
