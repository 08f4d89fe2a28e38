/* SPDX-License-Identifier: BSD-3-Clause */
#include "rsocket/stream/iomap.h"

#include <stdlib.h>

void iomaps_init(struct iomaps *maps)
{
	*maps = (struct iomaps){.list = TAILQ_HEAD_INITIALIZER(maps->list)};
}

void iomaps_clear(struct iomaps *maps)
{
	for (struct iomap *map = TAILQ_FIRST(&maps->list), *next; map; map = next) {
		next = TAILQ_NEXT(map, link);
		if (map->mr)
			ibv_dereg_mr(map->mr);
		free(map);
	}
	iomaps_init(maps);
}

static bool overlaps(const struct iomap *map, uint64_t offset, size_t len)
{
	return offset - map->offset < map->mr->length || map->offset - offset < len;
}

/* Finds an entry that was unmapped, or makes one. */
static int find_unused(struct iomaps *maps, bool remote, uint32_t limit, struct iomap **found)
{
	struct iomap *map;

	TAILQ_FOREACH(*found, &maps->list, link) {
		if (!(*found)->mr && (*found)->remote == remote)
			return 0;
	}
	map = remote && maps->entries == limit ? NULL : malloc(sizeof(*map));
	if (!map)
		return -ENOMEM;
	*map = (struct iomap){.remote = remote, .index = remote ? maps->entries++ : 0};
	TAILQ_INSERT_TAIL(&maps->list, map, link);
	*found = map;
	return 0;
}

static void note_change(struct iomaps *maps, struct iomap *map)
{
	map->changed = map->remote;
	maps->changed |= map->remote;
}

int iomaps_add(struct iomaps *maps, const struct connection *conn, void *buf, size_t len,
	       bool remote, uint64_t offset)
{
	struct iomap *map;

	if (!len || len > UINT32_MAX)
		return -EINVAL;
	TAILQ_FOREACH(map, &maps->list, link) {
		if (remote && map->remote && map->mr && overlaps(map, offset, len))
			return -EINVAL;
	}

	const int error = find_unused(maps, remote, conn->peer_mapping_count, &map);

	if (error)
		return error;
	map->mr = ibv_reg_mr(conn->endpoint.pd, buf, len,
			     remote ? IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE : 0);
	if (!map->mr)
		return -errno;
	map->offset = offset;
	note_change(maps, map);
	return 0;
}

int iomaps_remove(struct iomaps *maps, const void *buf, size_t len)
{
	struct iomap *map;

	TAILQ_FOREACH(map, &maps->list, link) {
		if (map->mr && map->mr->addr == buf && map->mr->length == len) {
			ibv_dereg_mr(map->mr);
			map->mr = NULL;
			note_change(maps, map);
			return 0;
		}
	}
	return -EINVAL;
}

/* An empty entry makes a late riowrite() fail by itself, where a stale key would end the stream. */
int iomaps_publish(struct iomaps *maps, struct connection *conn)
{
	struct iomap *map;

	if (!maps->changed)
		return 0;
	TAILQ_FOREACH(map, &maps->list, link) {
		struct remote_mapping entry = {0};

		if (!map->changed)
			continue;
		if (map->mr)
			entry = (struct remote_mapping){
				map->offset,
				{(uintptr_t)map->mr->addr, map->mr->rkey, map->mr->length}};

		const int error = connection_publish(conn, map->index, entry);

		if (error)
			return error;
		map->changed = false;
	}
	maps->changed = false;
	return 0;
}

ssize_t iomaps_write(struct connection *conn, struct transfer *transfer)
{
	for (uint32_t i = 0; i < conn->mapping_count && transfer->left; i++) {
		/* Read once, since the peer may be rewriting it. */
		struct remote_mapping entry =
			*(const volatile struct remote_mapping *)&conn->table->mappings[i];
		const uint64_t into = transfer->io_offset - entry.offset;

		if (into >= entry.buffer.length)
			continue;
		entry.buffer.addr += into;
		entry.buffer.length -= into;

		const ssize_t len = connection_write(conn, transfer, entry.buffer);

		transfer->io_offset += len > 0 ? len : 0;
		return len;
	}
	return transfer->left ? -EINVAL : 0;
}
