/* SPDX-License-Identifier: BSD-3-Clause */
/* Channels and ids: making, moving and ending them, and their options. */
#include <stdlib.h>
#include <unistd.h>

#include "rdmacm.h"

static LIST_HEAD(, channel) channels;

static int channel_open(struct channel *channel)
{
	const int error = session_get(&channel->session);

	if (error)
		return error;
	channel->public.fd =
		client_cm_create_channel(&channel->session->connection, &channel->handle);
	return channel->public.fd < 0 ? channel->public.fd : 0;
}

struct rdma_event_channel *rdma_create_event_channel(void)
{
	struct channel *channel = malloc(sizeof(*channel));

	if (!channel)
		return NULL;
	cm_lock();

	int error = channel_open(channel);

	/* The daemon may have been restarted since our last call. */
	if (error == -CLIENT_GONE)
		error = channel_open(channel);
	if (!error)
		LIST_INSERT_HEAD(&channels, channel, link);
	cm_unlock();
	if (!error)
		return &channel->public;
	free(channel);
	errno = -error;
	return NULL;
}

void rdma_destroy_event_channel(struct rdma_event_channel *channel)
{
	struct channel *own = channel_of(channel);

	cm_lock();
	LIST_REMOVE(own, link);
	client_cm_destroy_channel(&own->session->connection, own->handle);
	cm_unlock();
	close(channel->fd);
	free(channel);
}

bool channel_copy(const struct rdma_event_channel *channel, struct channel *copy)
{
	const struct channel *found;

	cm_lock();
	LIST_FOREACH(found, &channels, link) {
		if (&found->public == channel) {
			*copy = *found;
			break;
		}
	}
	cm_unlock();
	return found != NULL;
}

void id_adopt(struct id *id, struct rdma_event_channel *channel, uint32_t handle)
{
	id->public.channel = channel;
	id->session = channel_of(channel)->session;
	id->handle = handle;
	LIST_INSERT_HEAD(&id->session->ids, id, link);
}

static int id_open(struct id *id, struct rdma_event_channel *channel)
{
	const struct abi_cm_request request = {
		.op = ABI_CM_CREATE_ID,
		.handle = channel_of(channel)->handle,
		.cookie = (uintptr_t)id,
		.create = {id->public.ps, id->public.qp_type},
	};
	struct abi_cm_reply reply;

	cm_lock();

	const int error =
		client_cm_call(&channel_of(channel)->session->connection, &request, &reply);

	if (!error)
		id_adopt(id, channel, reply.handle);
	cm_unlock();
	return error;
}

int id_create(struct rdma_event_channel *channel, void *context, enum rdma_port_space port_space,
	      enum ibv_qp_type qp_type, struct rdma_cm_id **created)
{
	struct id *id = malloc(sizeof(*id));

	if (!id)
		return -ENOMEM;
	*id = (struct id){
		.public = {.context = context, .ps = port_space, .qp_type = qp_type},
		.synchronous = !channel,
	};
	if (id->synchronous)
		channel = rdma_create_event_channel();

	const int error = channel ? id_open(id, channel) : -errno;

	if (!error) {
		*created = &id->public;
		return 0;
	}
	if (channel && id->synchronous)
		rdma_destroy_event_channel(channel);
	free(id);
	return error;
}

int rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **id, void *context,
		   enum rdma_port_space ps)
{
	return result(id_create(channel, context, ps, qp_type_for(ps, 0), id));
}

int id_call_locked(struct id *id, struct abi_cm_request *request, struct abi_cm_reply *reply)
{
	request->handle = id->handle;
	return client_cm_call(&id->session->connection, request, reply);
}

int id_call(struct rdma_cm_id *id, struct abi_cm_request request)
{
	struct abi_cm_reply reply;

	cm_lock();

	const int error = id_call_locked(id_of(id), &request, &reply);

	cm_unlock();
	return error;
}

int rdma_destroy_id(struct rdma_cm_id *id)
{
	struct id *own = id_of(id);

	/* If this fails, the id is out of reach already: with its daemon, or in our parent. */
	id_call(id, (struct abi_cm_request){.op = ABI_CM_DESTROY_ID});
	id_release_event(id);
	cm_lock();
	own->removed = true;
	await_acknowledgements(own);
	if (!own->session->connection.inherited)
		LIST_REMOVE(own, link);
	cm_unlock();
	multicast_forget(own);
	rdma_freeaddrinfo(own->resolved);
	if (own->synchronous)
		rdma_destroy_event_channel(id->channel);
	free(own);
	return 0;
}

static int migrate(struct id *id, struct rdma_event_channel *channel, bool synchronous)
{
	struct abi_cm_request request = {
		.op = ABI_CM_MIGRATE,
		.channel = channel_of(channel)->handle,
	};
	struct abi_cm_reply reply;

	if (channel_of(channel)->session != id->session)
		return client_refuse(
			"rdma_migrate_id", EINVAL,
			"the id or the channel is from before a fork, or before the daemon restarted");
	cm_lock();
	/* No thread may still be at work on an event from the old channel. */
	await_acknowledgements(id);

	const int error = id_call_locked(id, &request, &reply);

	if (!error) {
		id->public.channel = channel;
		id->synchronous = synchronous;
	}
	cm_unlock();
	return error;
}

int rdma_migrate_id(struct rdma_cm_id *id, struct rdma_event_channel *channel)
{
	struct rdma_event_channel *old = id_of(id)->synchronous ? id->channel : NULL;

	if (old && (!channel || channel == old))
		return refuse(EINVAL, "the id is synchronous already");

	struct rdma_event_channel *fresh = channel ? NULL : rdma_create_event_channel();

	if (!channel && !fresh)
		return -1;
	id_release_event(id);

	const int error = migrate(id_of(id), channel ? channel : fresh, !channel);
	struct rdma_event_channel *unused = error ? fresh : old;

	if (unused)
		rdma_destroy_event_channel(unused);
	return result(error);
}

static int set_option(struct rdma_cm_id *id, enum abi_cm_option name, uint32_t value)
{
	return result(id_call(
		id, (struct abi_cm_request){.op = ABI_CM_SET_OPTION, .option = {name, value}}));
}

int rdma_set_option(struct rdma_cm_id *id, int level, int optname, void *optval, size_t optlen)
{
	static const struct {
		enum abi_cm_option name;
		size_t len;
	} options[] = {
		[RDMA_OPTION_ID_TOS] = {ABI_CM_TOS, sizeof(uint8_t)},
		[RDMA_OPTION_ID_REUSEADDR] = {ABI_CM_REUSE_ADDRESS, sizeof(int)},
		[RDMA_OPTION_ID_AFONLY] = {ABI_CM_FAMILY_ONLY, sizeof(int)},
		[RDMA_OPTION_ID_ACK_TIMEOUT] = {ABI_CM_ACK_TIMEOUT, sizeof(uint8_t)},
	};

	if (level == RDMA_OPTION_IB && optname == RDMA_OPTION_IB_PATH)
		return refuse(EOPNOTSUPP, "a path can't be set by hand");
	if (level != RDMA_OPTION_ID || (size_t)optname >= sizeof(options) / sizeof(options[0]))
		return refuse(ENOSYS, "there is no option %d at level %d", optname, level);
	if (!optval || optlen != options[optname].len)
		return refuse(EINVAL, "option %d takes a value of %zu bytes", optname,
			      options[optname].len);
	return set_option(id, options[optname].name,
			  optlen == sizeof(int) ? *(int *)optval != 0 : *(uint8_t *)optval);
}

int rdma_set_min_rnr_timer(struct rdma_cm_id *id, uint8_t code)
{
	return set_option(id, ABI_CM_MIN_RNR_TIMER, code);
}
