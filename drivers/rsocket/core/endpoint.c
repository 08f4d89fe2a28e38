/* SPDX-License-Identifier: BSD-3-Clause */
#include "rsocket/core/endpoint.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#define POLL_BURST 32

static struct ibv_mr *area_create(struct ibv_pd *pd, size_t len, int access)
{
	void *memory = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct ibv_mr *area = memory == MAP_FAILED ? NULL : ibv_reg_mr(pd, memory, len, access);

	if (!area && memory != MAP_FAILED)
		munmap(memory, len);
	return area;
}

static void area_destroy(struct ibv_mr *area)
{
	if (!area)
		return;

	const struct ibv_mr was = *area;

	ibv_dereg_mr(area);
	munmap(was.addr, was.length);
}

/* Sets errno if it fails. */
static bool create(struct endpoint *endpoint, const struct endpoint_config *config)
{
	struct ibv_qp_init_attr attr = {
		.cap = config->cap, .qp_type = endpoint->id->qp_type, .sq_sig_all = 1};
	struct ibv_context *verbs = endpoint->id->verbs;

	endpoint->pd = ibv_alloc_pd(verbs);
	if (!endpoint->pd)
		return false;
	endpoint->channel = ibv_create_comp_channel(verbs);
	if (!endpoint->channel || fcntl(endpoint->channel->fd, F_SETFL, O_NONBLOCK) < 0 ||
	    epoll_ctl(*endpoint->epoll_fd, EPOLL_CTL_ADD, endpoint->channel->fd,
		      &(struct epoll_event){.events = EPOLLIN}) < 0)
		return false;
	endpoint->cq = ibv_create_cq(verbs, (int)(attr.cap.max_send_wr + attr.cap.max_recv_wr),
				     NULL, endpoint->channel, 0);
	if (!endpoint->cq)
		return false;
	endpoint->send_area = area_create(endpoint->pd, config->send_bytes, 0);
	if (!endpoint->send_area)
		return false;
	endpoint->receive_area =
		area_create(endpoint->pd, config->receive_bytes, config->receive_access);
	attr.send_cq = attr.recv_cq = endpoint->cq;
	return endpoint->receive_area && rdma_create_qp(endpoint->id, endpoint->pd, &attr) == 0;
}

int endpoint_open(struct endpoint *endpoint, struct rdma_cm_id *id,
		  const struct endpoint_config *config)
{
	*endpoint = (struct endpoint){.id = id, .epoll_fd = config->epoll_fd};
	if (create(endpoint, config))
		return 0;

	const int error = -errno;

	endpoint_close(endpoint);
	return error;
}

void endpoint_close(struct endpoint *endpoint)
{
	rdma_destroy_qp(endpoint->id);
	area_destroy(endpoint->receive_area);
	area_destroy(endpoint->send_area);
	if (endpoint->cq)
		ibv_destroy_cq(endpoint->cq);
	if (endpoint->channel) {
		/* Closing is not enough while a child has the descriptor too. */
		epoll_ctl(*endpoint->epoll_fd, EPOLL_CTL_DEL, endpoint->channel->fd, NULL);
		ibv_destroy_comp_channel(endpoint->channel);
	}
	if (endpoint->pd)
		ibv_dealloc_pd(endpoint->pd);
}

/* The bound keeps a peer that never pauses from holding the caller here. */
void endpoint_poll(struct endpoint *endpoint, void (*handle)(void *arg, const struct ibv_wc *wc),
		   void *arg)
{
	struct ibv_wc wc[POLL_BURST];
	int count = POLL_BURST;

	for (int left = endpoint->cq->cqe; left > 0 && count == POLL_BURST; left -= count) {
		count = ibv_poll_cq(endpoint->cq, POLL_BURST, wc);
		for (int i = 0; i < count; i++)
			handle(arg, &wc[i]);
	}
}

bool endpoint_arm(struct endpoint *endpoint)
{
	if (endpoint->armed)
		return false;
	ibv_req_notify_cq(endpoint->cq, 0);
	endpoint->armed = true;
	return true;
}

/* The channel fails once the daemon has gone. Polling then finds the receives flushed. */
bool endpoint_take_event(struct endpoint *endpoint)
{
	struct ibv_cq *cq;
	void *context;

	if (ibv_get_cq_event(endpoint->channel, &cq, &context) == 0)
		ibv_ack_cq_events(cq, 1);
	else if (errno == EAGAIN)
		return false;
	endpoint->armed = false;
	return true;
}
