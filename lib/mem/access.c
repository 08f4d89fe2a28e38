/* SPDX-License-Identifier: BSD-3-Clause */
#include "mem/access.h"

#include <inttypes.h>
#include <stdio.h>

#include "mem/window.h"

#define SAY(text, ...) snprintf(text, ACCESS_TEXT_MAX, __VA_ARGS__)

/* What a region or a window allows. */
struct grant {
	const char *kind;
	uint32_t access;
	uint64_t start;
	uint64_t length;
};

static bool is_intact(const struct mr_range *range, uint32_t len, uint32_t rights)
{
	const struct region *region = range->region;

	return !abi_holes_exist(region->holes) ||
	       !abi_holes_forbid(region->holes, region->length, mr_range_address(range), len,
				 rights & (IBV_ACCESS_LOCAL_WRITE | ACCESS_REMOTE_CHANGE));
}

bool key_resolve(const struct key_scope *scope, const struct ibv_sge *sge, uint32_t rights,
		 struct mr_range *range)
{
	const struct region *region = region_find(scope, sge->lkey);

	if (!region)
		return (rights & ACCESS_REMOTE) && window_resolve(scope, sge, rights, range) &&
		       is_intact(range, sge->length, rights);
	if ((region->access & rights) != rights ||
	    !range_contains(region->iova, region->length, sge->addr, sge->length))
		return false;
	*range = (struct mr_range){.region = region, .offset = sge->addr - region->iova};
	return is_intact(range, sge->length, rights);
}

const char *access_flag_name(uint32_t right)
{
	if (right & ABI_ACCESS_FLUSH_PERSISTENT)
		return "IBV_ACCESS_FLUSH_PERSISTENT";
	if (right & ABI_ACCESS_FLUSH_GLOBAL)
		return "IBV_ACCESS_FLUSH_GLOBAL";
	if (right & IBV_ACCESS_REMOTE_WRITE)
		return "IBV_ACCESS_REMOTE_WRITE";
	if (right & IBV_ACCESS_REMOTE_READ)
		return "IBV_ACCESS_REMOTE_READ";
	return right & IBV_ACCESS_REMOTE_ATOMIC ? "IBV_ACCESS_REMOTE_ATOMIC"
						: "IBV_ACCESS_LOCAL_WRITE";
}

static void explain_grant(const struct grant *grant, const struct ibv_sge *sge, uint32_t rights,
			  char *text)
{
	if (rights & ~grant->access)
		SAY(text, "needs %s, which %s 0x%x lacks", access_flag_name(rights), grant->kind,
		    sge->lkey);
	else if (!range_contains(grant->start, grant->length, sge->addr, sge->length))
		SAY(text, "is outside %s 0x%x, which is %" PRIu64 " bytes at 0x%" PRIx64,
		    grant->kind, sge->lkey, grant->length, grant->start);
	else
		SAY(text, "is in %s 0x%x, whose memory has been unmapped or protected", grant->kind,
		    sge->lkey);
}

static void explain_window(const struct key_scope *scope, struct window *window,
			   const struct ibv_sge *sge, uint32_t rights, char *text)
{
	const struct window_binding binding = window_read_binding(window);
	const struct grant grant = {"window", binding.access, binding_start(&binding),
				    binding.length};

	if (!(rights & ACCESS_REMOTE))
		SAY(text, "has the key 0x%x of a window, which only a peer may use", sge->lkey);
	else if (!binding.bound || binding.key != sge->lkey)
		SAY(text, "has the key 0x%x, to which its window is not bound", sge->lkey);
	else if (window->type == IBV_MW_TYPE_2 && binding.qpn != scope->qpn)
		SAY(text, "is in window 0x%x, which is bound to QP %u", sge->lkey, binding.qpn);
	else
		explain_grant(&grant, sge, rights, text);
}

const char *access_explain(const struct key_scope *scope, const struct ibv_sge *sge,
			   uint32_t rights, char text[ACCESS_TEXT_MAX])
{
	const struct key_entry *anyones =
		id_table_get(&scope->keys->ids, sge->lkey >> KEY_TAG_BITS);
	struct key_entry *entry = key_entry_find(scope, sge->lkey);
	const struct region *region = region_find(scope, sge->lkey);

	if (region)
		explain_grant(
			&(struct grant){"region", region->access, region->iova, region->length},
			sge, rights, text);
	else if (entry && entry->is_window)
		explain_window(scope, (struct window *)entry, sge, rights, text);
	else if (anyones && anyones->key == sge->lkey)
		SAY(text, "has the key 0x%x of another protection domain", sge->lkey);
	else
		SAY(text, "has the key 0x%x, which is not registered", sge->lkey);
	return text;
}
