/* SPDX-License-Identifier: BSD-3-Clause */
/* Protection, parent, thread and XRC domains. */
#include <stdlib.h>

#include "client/pd.h"
#include "driver.h"
#include "newer.h"

/* A promise that one thread at a time uses some queues. Their locks are cheap enough to keep. */
struct thread_domain {
	struct ibv_td verbs;
	_Atomic uint32_t users;
};

struct parent_domain {
	struct client_pd pd;
	struct thread_domain *td;
};

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	struct client_pd *pd;
	const int error = client_pd_create(client_context_of(context), &pd);

	return error ? fail(error) : &pd->verbs;
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
	struct client_pd *client = client_pd_of(pd);
	struct thread_domain *td = client->original ? ((struct parent_domain *)client)->td : NULL;
	const int error = client_pd_destroy(client);

	if (!error && td)
		td->users--;
	return errno_or_zero(error);
}

/* Queues must lie in memory that the engine shares, so a program's allocators are never called. */
static struct ibv_pd *alloc_parent_domain(struct ibv_context *context,
					  struct ibv_parent_domain_init_attr *attr)
{
	const uint32_t known = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
			       IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT |
			       PARENT_DOMAIN_ALLOW_CC_UNPROTECTED_ALLOC;
	struct parent_domain *parent;

	if (!attr->pd || attr->pd->context != context || (attr->comp_mask & ~known) ||
	    (attr->td && attr->td->context != context))
		return fail(client_refuse(
			"ibv_alloc_parent_domain", EINVAL,
			"it needs a pd of this context, as any td must be, and a known comp_mask"));
	parent = malloc(sizeof(*parent));
	if (!parent)
		return NULL;
	client_pd_init_alias(&parent->pd, client_pd_of(attr->pd));
	parent->td = (struct thread_domain *)attr->td;
	if (parent->td)
		parent->td->users++;
	return &parent->pd.verbs;
}

static struct ibv_td *alloc_td(struct ibv_context *context, struct ibv_td_init_attr *attr)
{
	struct thread_domain *td;

	if (attr->comp_mask)
		return fail(refuse_mask("ibv_alloc_td", EINVAL, attr->comp_mask));
	td = calloc(1, sizeof(*td));
	if (!td)
		return NULL;
	td->verbs.context = context;
	return &td->verbs;
}

static int dealloc_td(struct ibv_td *verbs)
{
	struct thread_domain *td = (struct thread_domain *)verbs;

	if (td->users)
		return errno_or_zero(
			client_refuse("ibv_dealloc_td", EBUSY, "a parent domain still uses it"));
	free(td);
	return 0;
}

static struct ibv_xrcd *open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *attr)
{
	struct client_xrcd *xrcd;
	int error;

	if (attr->comp_mask >= IBV_XRCD_INIT_ATTR_RESERVED)
		return fail(refuse_mask("ibv_open_xrcd", EOPNOTSUPP, attr->comp_mask));
	if (attr->comp_mask != (IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS))
		return fail(client_refuse("ibv_open_xrcd", EINVAL,
					  "comp_mask must name both fd and oflags"));
	error = client_xrcd_open(client_context_of(context), attr->fd, attr->oflags, &xrcd);
	return error ? fail(error) : &xrcd->verbs;
}

static int close_xrcd(struct ibv_xrcd *xrcd)
{
	return errno_or_zero(client_xrcd_close(client_xrcd_of(xrcd)));
}

void install_domain_ops(struct verbs_context *context)
{
	context->alloc_parent_domain = alloc_parent_domain;
	context->open_xrcd = open_xrcd;
	context->close_xrcd = close_xrcd;
	context->alloc_td = alloc_td;
	context->dealloc_td = dealloc_td;
}
