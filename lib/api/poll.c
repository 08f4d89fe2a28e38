/* SPDX-License-Identifier: BSD-3-Clause */
/* The native API: turning completions and CM events into its own events, and waiting for them. */
#include <endian.h>
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "abi/wait.h"
#include "api/native.h"
#include "client/poll.h"

#define DESCRIPTORS 4
#define NS_PER_MS 1000000

static int serve_cq_event(struct uroce *uroce)
{
	struct client_cq *cq;
	const int error = client_get_cq_event(uroce->channel, &cq);

	if (!error)
		client_source_ack(&cq->source, 1);
	return error;
}

/* A peer's bad request fails our QP, perhaps with nothing posted that could say so. */
static int serve_async_event(struct uroce *uroce)
{
	struct ibv_async_event event;
	const int error = client_get_async_event(uroce->context, &event);

	if (error)
		return error;
	client_ack_async_event(&event);
	if (event.event_type == IBV_EVENT_QP_ACCESS_ERR)
		native_conn_end(event.element.qp->qp_context, -EACCES);
	else if (event.event_type == IBV_EVENT_QP_REQ_ERR)
		native_conn_end(event.element.qp->qp_context, -EPROTO);
	return 0;
}

static int serve(struct uroce *uroce, int fd)
{
	uint64_t ticks;

	if (fd == uroce->cm_fd)
		return native_serve_cm(uroce);
	if (fd == uroce->channel->verbs.fd)
		return serve_cq_event(uroce);
	if (fd != uroce->tick_fd)
		return serve_async_event(uroce);
	uroce->ticked = read(fd, &ticks, sizeof(ticks)) > 0;
	return 0;
}

/* A program that polls without a pause pays for this system call once per clock tick. */
static int check_descriptors(struct uroce *uroce)
{
	const int64_t time = client_now_ns(CLOCK_MONOTONIC_COARSE);
	struct epoll_event ready[DESCRIPTORS];
	int count;

	if (time == uroce->checked_at)
		return 0;
	if (client_is_inherited(uroce->context))
		return -CLIENT_GONE;
	count = epoll_wait(uroce->epoll_fd, ready, DESCRIPTORS, 0);
	uroce->checked_at = count ? 0 : time;
	for (int i = 0; i < count; i++) {
		const int error = serve(uroce, ready[i].data.fd);

		if (error && error != -EAGAIN)
			return error;
	}
	return 0;
}

static void give_conn_event(struct uroce *uroce, struct uroce_event *event)
{
	struct uroce_conn *conn = STAILQ_FIRST(&uroce->with_events);

	*event = (struct uroce_event){.type = UROCE_CALLING + __builtin_ctz(conn->pending_events),
				      .conn = conn};
	conn->pending_events &= conn->pending_events - 1;
	if (!conn->pending_events)
		STAILQ_REMOVE_HEAD(&uroce->with_events, with_events);
	if (event->type == UROCE_CALLING)
		event->context = conn->listener;
	if (event->type == UROCE_CLOSED) {
		event->status = conn->status;
		LIST_REMOVE(conn, link);
		LIST_INSERT_HEAD(&uroce->closed, conn, link);
	}
}

static int status_of(const struct ibv_wc *wc)
{
	switch (wc->status) {
	case IBV_WC_SUCCESS:
		return 0;
	case IBV_WC_WR_FLUSH_ERR:
		return -ECANCELED;
	case IBV_WC_RETRY_EXC_ERR:
	case IBV_WC_RNR_RETRY_EXC_ERR:
		return -ETIMEDOUT;
	case IBV_WC_REM_ACCESS_ERR:
	case IBV_WC_LOC_ACCESS_ERR:
		return -EACCES;
	case IBV_WC_LOC_PROT_ERR:
		return -EFAULT;
	case IBV_WC_LOC_LEN_ERR:
		return -EMSGSIZE;
	default:
		return -EREMOTEIO;
	}
}

static enum uroce_type type_of(const struct ibv_wc *wc)
{
	if (wc->opcode & IBV_WC_RECV)
		return UROCE_RECEIVE;
	if (wc->opcode == IBV_WC_SEND)
		return UROCE_SEND;
	return wc->opcode == IBV_WC_RDMA_READ ? UROCE_READ : UROCE_WRITE;
}

/* Returns false if the next completion gives no event of its own. */
static bool give_completion(struct uroce *uroce, struct uroce_event *event)
{
	const struct ibv_wc *wc = &uroce->wc[uroce->next];
	const struct client_wc_extra *extra = &uroce->extra[uroce->next];
	struct uroce_conn *conn = extra->qp->verbs.qp_context;
	const enum uroce_type type = type_of(wc);
	const bool is_marker = conn->state == NATIVE_DRAINING && type == UROCE_SEND &&
			       extra->send_index == conn->qp->send.produced;

	/* A message has overtaken the peer's confirmation. */
	if (conn->state == NATIVE_ACCEPTED) {
		native_conn_established(conn);
		return false;
	}
	uroce->next++;
	/* The engine's death is reported once, as -EIO, and not for each flushed request. */
	if (conn->state == NATIVE_CLOSED ||
	    (wc->status == IBV_WC_WR_FLUSH_ERR && client_is_gone(uroce->context)))
		return false;
	conn->receives -= type == UROCE_RECEIVE && !uroce->srq;
	conn->marker_seen |= is_marker;
	if (conn->marker_seen && !conn->receives)
		native_conn_notify(conn, UROCE_CLOSED);
	if (is_marker)
		return false;

	*event = (struct uroce_event){.type = type,
				      .status = status_of(wc),
				      .conn = conn,
				      .context = (void *)(uintptr_t)wc->wr_id};
	if (event->status) {
		native_conn_end(conn, event->status == -ECANCELED ? -ECONNABORTED : event->status);
	} else if (type == UROCE_RECEIVE) {
		event->length = wc->byte_len;
		event->flags = wc->wc_flags & IBV_WC_WITH_IMM ? UROCE_IMMEDIATE : 0;
		event->immediate = event->flags ? be32toh(wc->imm_data) : 0;
	}
	return true;
}

static bool has_completions(struct uroce *uroce)
{
	if (uroce->next == uroce->taken) {
		uroce->next = 0;
		uroce->taken = client_cq_take(uroce->cq, NATIVE_BURST, uroce->wc, uroce->extra);
	}
	return uroce->next < uroce->taken;
}

static int collect(struct uroce *uroce, struct uroce_event *events, int count)
{
	const int error = check_descriptors(uroce);
	int stored = 0;

	if (uroce->ticked) {
		uroce->ticked = false;
		events[stored++] = (struct uroce_event){.type = NATIVE_TICK};
	}
	while (stored < count) {
		if (!STAILQ_EMPTY(&uroce->with_events))
			give_conn_event(uroce, &events[stored++]);
		else if (uroce->next < uroce->taken || (!stored && has_completions(uroce)))
			stored += give_completion(uroce, &events[stored]);
		else
			break;
	}
	return stored ? stored : error;
}

int uroce_fd(const struct uroce *uroce)
{
	return uroce->epoll_fd;
}

int uroce_arm(struct uroce *uroce)
{
	const int error =
		client_is_gone(uroce->context) ? -CLIENT_GONE : client_cq_arm(uroce->cq, false);

	uroce->checked_at = 0;
	if (error)
		return error;
	return !STAILQ_EMPTY(&uroce->with_events) || has_completions(uroce) ? -EAGAIN : 0;
}

static int sleep_for(struct uroce *uroce, int timeout_ms)
{
	struct pollfd work = {.fd = uroce->epoll_fd, .events = POLLIN};
	const int error = uroce_arm(uroce);

	if (error)
		return error == -EAGAIN ? 0 : error;
	return poll(&work, 1, timeout_ms) < 0 ? -errno : 0;
}

static int await(struct uroce *uroce, struct uroce_event *events, int count, int timeout_ms)
{
	const int64_t start = client_now_ns(CLOCK_MONOTONIC);
	int result = 0;

	while (!result) {
		const int64_t waited = client_now_ns(CLOCK_MONOTONIC) - start;
		const int left_ms = timeout_ms < 0 ? -1 : timeout_ms - (int)(waited / NS_PER_MS);

		if (timeout_ms > 0 && left_ms <= 0)
			break;
		result = waited < (int64_t)WAIT_REPLY_NS ? client_cq_idle(uroce->cq)
							 : sleep_for(uroce, left_ms);
		if (!result)
			result = collect(uroce, events, count);
	}
	return result;
}

int uroce_poll(struct uroce *uroce, struct uroce_event *events, int count, int timeout_ms)
{
	int result;

	if (count < 1)
		return -EINVAL;
	while (!LIST_EMPTY(&uroce->closed))
		native_conn_free(LIST_FIRST(&uroce->closed));
	result = collect(uroce, events, count);
	if (result)
		return result;
	return timeout_ms ? await(uroce, events, count, timeout_ms) : client_cq_idle(uroce->cq);
}
