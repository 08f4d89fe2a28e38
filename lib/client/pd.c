/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/pd.h"

#include <stdlib.h>

/* Allocates an object's struct, and creates it in the engine. */
static int create(struct ibv_context *verbs, struct abi_request *request, struct abi_reply *reply,
		  size_t size, void **object)
{
	int error;

	*object = calloc(1, size);
	if (!*object)
		return -ENOMEM;
	error = client_device_call(verbs, request, reply);
	if (error)
		free(*object);
	return error;
}

static int destroy_member(struct ibv_pd *pd, uint32_t handle, void *object)
{
	const int error = client_destroy(&client_context_of(pd->context)->connection, handle);

	if (error)
		return error;
	client_pd_of(pd)->users--;
	free(object);
	return 0;
}

int client_pd_create(struct client_context *context, struct client_pd **pd)
{
	struct ibv_context *verbs = &context->extended.context;
	struct abi_request request = {.op = ABI_ALLOC_PD};
	struct abi_reply reply;
	void *object;
	const int error = create(verbs, &request, &reply, sizeof(**pd), &object);

	if (error)
		return error;
	*pd = object;
	(*pd)->verbs = (struct ibv_pd){.context = verbs, .handle = reply.handle};
	return 0;
}

void client_pd_init_alias(struct client_pd *alias, struct client_pd *original)
{
	*alias = (struct client_pd){.verbs = original->verbs, .original = original};
	original->users++;
}

int client_pd_destroy(struct client_pd *pd)
{
	struct client_context *context = client_context_of(pd->verbs.context);
	int error = 0;

	if (client_is_inherited(context))
		return 0;
	if (pd->users)
		return client_refuse(
			"ibv_dealloc_pd", EBUSY,
			"%u QPs, SRQs, regions, windows, address handles or parent domains still use it",
			pd->users);
	if (pd->original)
		pd->original->users--;
	else
		error = client_destroy(&context->connection, pd->verbs.handle);
	if (!error)
		free(pd);
	return error;
}

int client_mw_create(struct client_pd *pd, enum ibv_mw_type type, struct ibv_mw **mw)
{
	struct abi_request request = {.op = ABI_ALLOC_MW, .window = {pd->verbs.handle, type}};
	struct abi_reply reply;
	void *object;
	const int error = create(pd->verbs.context, &request, &reply, sizeof(**mw), &object);

	if (error)
		return error;
	*mw = object;
	**mw = (struct ibv_mw){
		.context = pd->verbs.context,
		.pd = &pd->verbs,
		.rkey = reply.key,
		.handle = reply.handle,
		.type = type,
	};
	pd->users++;
	return 0;
}

int client_mw_destroy(struct ibv_mw *mw)
{
	return destroy_member(mw->pd, mw->handle, mw);
}

int client_ah_create(struct client_pd *pd, const struct ibv_ah_attr *attr, struct client_ah **ah)
{
	struct abi_request request = {.op = ABI_CREATE_AH, .ah = {pd->verbs.handle, *attr}};
	struct abi_reply reply;
	void *object;
	const int error = create(pd->verbs.context, &request, &reply, sizeof(**ah), &object);

	if (error)
		return error;
	*ah = object;
	**ah = (struct client_ah){
		.verbs = {.context = pd->verbs.context, .pd = &pd->verbs, .handle = reply.handle},
		.address = reply.address,
	};
	pd->users++;
	return 0;
}

int client_ah_destroy(struct client_ah *ah)
{
	return destroy_member(ah->verbs.pd, ah->verbs.handle, ah);
}
