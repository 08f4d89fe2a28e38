/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/cma/session.h"

void *cma_handle_find(const struct cma_session *session, enum cma_handle_space space,
		      uint32_t handle)
{
	return cm_index_find(&session->handles, (struct cm_key){.space = space, .number = handle});
}

uint32_t cma_handle_add(struct cma_session *session, enum cma_handle_space space,
			struct cm_entry *entry, void *owner)
{
	do {
		session->last_handle++;
	} while (!session->last_handle || cma_handle_find(session, space, session->last_handle));
	cm_index_add(&session->handles, entry,
		     (struct cm_key){.space = space, .number = session->last_handle}, owner);
	return session->last_handle;
}
