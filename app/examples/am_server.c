/* SPDX-License-Identifier: BSD-3-Clause */
/* am_server PORT: prints the name, size and byte sum of each file that an am_client sends. */
#include <ctype.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uroce/am.h>

#define FILE_ID 1
#define FILE_MAX (64 << 20)

struct file {
	char name[UROCE_AM_HEADER_MAX + 1];
	size_t size;
	unsigned char bytes[];
};

static void on_whole(void *context, int status)
{
	struct file *file = context;
	unsigned long sum = 0;

	for (size_t i = 0; !status && i < file->size; i++)
		sum += file->bytes[i];
	if (status)
		warnx("%s: %s", file->name, strerror(-status));
	else
		printf("%s: %zu bytes, sum %lu\n", file->name, file->size, sum);
	fflush(stdout);
	free(file);
}

static void on_file(void *context, const struct uroce_am_message *message)
{
	const size_t size = message->length;
	struct file *file = size <= FILE_MAX ? calloc(1, sizeof(*file) + size) : NULL;

	(void)context;
	if (file) {
		const unsigned char *name = message->header;

		/* A peer's bytes must not get to steer the terminal. */
		for (size_t i = 0; i < message->header_size; i++)
			file->name[i] = (char)(isprint(name[i]) ? name[i] : '?');
		file->size = size;
	}
	if (file && !message->offer) {
		/* Eager: the payload is in the library's buffer until we return. */
		memcpy(file->bytes, message->payload, size);
		on_whole(file, 0);
	} else if (message->offer && (!file || uroce_am_receive(message->offer, file->bytes, size,
								NULL, on_whole, file))) {
		uroce_am_decline(message->offer);
		free(file);
	}
}

int main(int argc, char **argv)
{
	struct uroce_listener *listener;
	struct uroce_am *am;
	int result;

	if (argc != 2)
		errx(2, "usage: am_server PORT");
	result = uroce_am_open(NULL, NULL, &am);
	if (result < 0)
		errx(1, "open: %s", strerror(-result));
	uroce_am_set_handler(am, FILE_ID, on_file, NULL);
	result = uroce_listen(uroce_am_device(am), NULL, strtoul(argv[1], NULL, 10), &listener);
	while (result >= 0)
		result = uroce_am_progress(am, -1);
	uroce_am_close(am);
	errx(1, "%s", strerror(-result));
}
