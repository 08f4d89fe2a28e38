/* SPDX-License-Identifier: BSD-3-Clause */
#include "control/xrc/domain.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define SRQ_SLOT_BITS 17
_Static_assert(LIMIT_SRQ <= 1 << (SRQ_SLOT_BITS - 1), "free slots stay easy to find");

/* Fills in the file's identity, without waiting for a file server. */
static bool identify(struct request *req, int fd, struct xrcd *wanted)
{
	struct statx status;

	/* Anyone who can find a file can get such a descriptor. */
	if (fcntl(fd, F_GETFL) & O_PATH) {
		request_fail(req, EBADF, "a descriptor with O_PATH can't name an XRC domain");
	} else if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &status) < 0) {
		request_fail(req, errno, "can't identify the XRC domain's file: %s",
			     strerror(errno));
	} else {
		wanted->filesystem = makedev(status.stx_dev_major, status.stx_dev_minor);
		wanted->inode = status.stx_ino;
	}
	return !req->reply.error;
}

static struct xrcd *find(const struct device *device, const struct xrcd *wanted)
{
	struct xrcd *xrcd;

	LIST_FOREACH(xrcd, &device->xrcds, link) {
		if (xrcd->file >= 0 && xrcd->filesystem == wanted->filesystem &&
		    xrcd->inode == wanted->inode)
			break;
	}
	return xrcd;
}

/* A duplicate would hold on to the client's locks as well. */
static int hold_inode(struct request *req, int fd)
{
	char path[48];
	int file;

	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", fd);
	file = open(path, O_PATH | O_CLOEXEC);
	if (file < 0)
		request_fail(req, errno, "the daemon can't hold the XRC domain's file: %s",
			     strerror(errno));
	return file;
}

static struct xrcd *create(struct request *req, int fd, const struct xrcd *wanted)
{
	struct device *device = req->client->device;
	struct xrcd *xrcd = malloc(sizeof(*xrcd));

	if (!xrcd ||
	    (!device->xrc_srqs.objects && id_table_init(&device->xrc_srqs, SRQ_SLOT_BITS))) {
		request_fail(req, ENOMEM, "the daemon is out of memory");
	} else {
		*xrcd = *wanted;
		xrcd->domain.srqs = &device->xrc_srqs;
		xrcd->file = fd < 0 ? -1 : hold_inode(req, fd);
		if (!req->reply.error) {
			LIST_INSERT_HEAD(&device->xrcds, xrcd, link);
			return xrcd;
		}
	}
	free(xrcd);
	return NULL;
}

/* As on Linux, the flags mean nothing without a file. */
static struct xrcd *find_or_create(struct request *req)
{
	const int fd = req->cmd_fds.count ? req->cmd_fds.list[0] : -1;
	const uint32_t flags = req->cmd.xrcd.flags;
	struct xrcd wanted = {0};
	struct xrcd *found;

	if (!req->cmd.xrcd.has_file)
		return create(req, -1, &wanted);
	/* The kernel drops a descriptor that the daemon has no room for. */
	if (fd < 0)
		request_fail(req, EMFILE, "the XRC domain's descriptor has not reached the daemon");
	if (fd < 0 || !identify(req, fd, &wanted))
		return NULL;
	found = find(req->client->device, &wanted);
	if (found && (flags & O_EXCL))
		request_fail(req, EINVAL, "the file has an XRC domain already, and O_EXCL is set");
	else if (!found && !(flags & O_CREAT))
		request_fail(req, EAGAIN, "the file has no XRC domain, and O_CREAT is not set");
	else
		return found ? found : create(req, fd, &wanted);
	return NULL;
}

static void close_xrcd(void *object)
{
	struct xrcd *xrcd = ((struct xrcd_object *)object)->xrcd;

	if (--xrcd->handles)
		return;
	LIST_REMOVE(xrcd, link);
	if (xrcd->file >= 0)
		close(xrcd->file);
	free(xrcd);
}

void xrcd_cmd_open(struct request *req)
{
	static const struct object_class class = {OBJECT_XRCD, sizeof(struct xrcd_object),
						  .destroy = close_xrcd};
	struct xrcd_object *self = object_create(req, &class);

	if (!self)
		return;
	self->xrcd = find_or_create(req);
	if (self->xrcd)
		self->xrcd->handles++;
	else
		object_discard(&self->object);
}
