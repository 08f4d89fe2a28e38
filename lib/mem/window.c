/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/window.h"

static struct window *window_find(const struct key_scope *scope, uint32_t key)
{
	struct key_entry *entry = key_entry_find(scope, key);

	return entry && entry->is_window ? (struct window *)entry : NULL;
}

static void unbind(const struct key_scope *scope, struct window *window)
{
	struct region *region = region_find(scope, window->binding.region_key);

	if (window->binding.bound && region)
		region->bound_windows--;
	window->binding.bound = false;
}

static bool region_admits(const struct region *region, const struct window_binding *binding)
{
	if (!region || !(region->access & IBV_ACCESS_MW_BIND))
		return false;
	if ((binding->access & ACCESS_REMOTE_CHANGE) && !(region->access & IBV_ACCESS_LOCAL_WRITE))
		return false;
	return range_contains(region->iova, region->length, binding->va, binding->length);
}

static bool may_bind(const struct window *window, const struct window_binding *binding)
{
	if (binding->access & ~(ACCESS_REMOTE | IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_ZERO_BASED))
		return false;
	if (window->type == IBV_MW_TYPE_1)
		return !(binding->access & IBV_ACCESS_ZERO_BASED);
	return binding->bound && !window->binding.bound;
}

bool window_bind(const struct key_scope *scope, const struct abi_send_wqe *wqe)
{
	struct window *window = window_find(scope, wqe->bind.window_key);
	struct region *region = region_find(scope, wqe->bind.region_key);
	const struct window_binding binding = {
		.bound = wqe->bind.length > 0,
		.key = (wqe->bind.window_key & ~KEY_TAG_MASK) | (wqe->bind.new_key & KEY_TAG_MASK),
		.region_key = wqe->bind.region_key,
		.access = wqe->bind.access,
		.qpn = scope->qpn,
		.va = wqe->bind.va,
		.length = wqe->bind.length,
	};
	bool allowed;

	if (!window || window->type != wqe->bind.type ||
	    (binding.bound && !region_admits(region, &binding)))
		return false;

	rte_spinlock_lock(&window->lock);
	allowed = may_bind(window, &binding);
	if (allowed) {
		unbind(scope, window);
		window->binding = binding;
		if (binding.bound)
			region->bound_windows++;
	}
	rte_spinlock_unlock(&window->lock);
	return allowed;
}

bool window_invalidate(const struct key_scope *scope, uint32_t key)
{
	struct window *window = window_find(scope, key);
	bool allowed;

	if (!window || window->type != IBV_MW_TYPE_2)
		return false;

	rte_spinlock_lock(&window->lock);
	allowed = window->binding.key == key &&
		  (!window->binding.bound || window->binding.qpn == scope->qpn);
	if (allowed)
		unbind(scope, window);
	rte_spinlock_unlock(&window->lock);
	return allowed;
}

void window_fini(const struct key_table *keys, struct window *window)
{
	unbind(&(struct key_scope){.keys = keys, .domain = window->entry.domain}, window);
}

bool window_resolve(const struct key_scope *scope, const struct ibv_sge *sge, uint32_t rights,
		    struct mr_range *range)
{
	struct window *window = window_find(scope, sge->lkey);
	struct window_binding binding;
	const struct region *region;
	uint64_t start;

	if (!window)
		return false;
	binding = window_read_binding(window);
	if (!binding.bound || binding.key != sge->lkey || (binding.access & rights) != rights ||
	    (window->type == IBV_MW_TYPE_2 && binding.qpn != scope->qpn))
		return false;

	region = region_find(scope, binding.region_key);
	start = binding_start(&binding);
	if (!region_admits(region, &binding) ||
	    !range_contains(start, binding.length, sge->addr, sge->length))
		return false;
	*range = (struct mr_range){
		.region = region,
		.offset = (binding.va - region->iova) + (sge->addr - start),
	};
	return true;
}
