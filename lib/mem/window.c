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

bool window_bind(const struct key_scope *scope, const struct abi_send_wqe *request)
{
	struct window *window = window_find(scope, request->bind.window_key);
	struct region *region = region_find(scope, request->bind.region_key);
	const struct window_binding binding = {
		.bound = request->bind.length > 0,
		.key = (request->bind.window_key & ~KEY_TAG_MASK) |
		       (request->bind.new_key & KEY_TAG_MASK),
		.region_key = request->bind.region_key,
		.access = request->bind.access,
		.qpn = scope->qpn,
		.va = request->bind.va,
		.length = request->bind.length,
	};
	bool allowed;

	if (!window || window->type != request->bind.type ||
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
	allowed = window->binding.key == key;
	if (allowed)
		unbind(scope, window);
	rte_spinlock_unlock(&window->lock);
	return allowed;
}

void window_fini(const struct key_table *keys, struct window *window)
{
	unbind(&(struct key_scope){.keys = keys, .domain = window->entry.domain}, window);
}

bool window_resolve(const struct key_scope *scope, const struct ibv_sge *range, uint32_t rights,
		    struct mr_range *span)
{
	struct window *window = window_find(scope, range->lkey);
	struct window_binding binding;
	const struct region *region;
	uint64_t start;

	if (!window)
		return false;
	binding = window_read_binding(window);
	if (!binding.bound || binding.key != range->lkey || (binding.access & rights) != rights ||
	    (window->type == IBV_MW_TYPE_2 && binding.qpn != scope->qpn))
		return false;

	region = region_find(scope, binding.region_key);
	start = binding_start(&binding);
	if (!region_admits(region, &binding) ||
	    !range_contains(start, binding.length, range->addr, range->length))
		return false;
	*span = (struct mr_range){
		.region = region,
		.offset = (binding.va - region->iova) + (range->addr - start),
	};
	return true;
}
