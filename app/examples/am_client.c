/* SPDX-License-Identifier: BSD-3-Clause */
/* am_client HOST PORT FILE: sends the file to an am_server, with its name as the header. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <uroce/am.h>

#define FILE_ID 1

static void on_sent(void *context, int status)
{
	*(int *)context = status;
}

int main(int argc, char **argv)
{
	int status = -EINPROGRESS;
	struct uroce_am_request file = {.id = FILE_ID, .done = on_sent, .context = &status};
	struct uroce_am_peer *peer;
	struct uroce_am *am = NULL;
	struct stat facts;
	int fd, result;

	if (argc != 4)
		errx(2, "usage: am_client HOST PORT FILE");
	fd = open(argv[3], O_RDONLY);
	if (fd < 0 || fstat(fd, &facts) < 0)
		err(1, "%s", argv[3]);
	file.header = argv[3];
	file.header_size = strlen(argv[3]);
	file.length = facts.st_size;
	file.payload = file.length ? mmap(NULL, file.length, PROT_READ, MAP_SHARED, fd, 0) : NULL;
	if (file.payload == MAP_FAILED)
		err(1, "%s", argv[3]);

	result = uroce_am_open(NULL, NULL, &am);
	if (!result)
		result = uroce_am_connect(am, argv[1], strtoul(argv[2], NULL, 10), &peer);
	/* Its size picks the protocol. */
	if (!result)
		result = uroce_am_send(peer, &file);
	while (result >= 0 && status == -EINPROGRESS)
		result = uroce_am_progress(am, -1);
	uroce_am_close(am);
	if (result < 0 || status)
		errx(1, "%s", strerror(result < 0 ? -result : -status));
}
