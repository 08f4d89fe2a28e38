/* SPDX-License-Identifier: BSD-3-Clause */
/* The native API and active messages, as a program sees them. */
#include <stdio.h>

#include "rig.h"

struct uroce_options server_device, client_device;
const char *server_ip;
uint16_t port;

static uint8_t byte_at(size_t offset, unsigned int seed)
{
	return (uint8_t)((offset + seed) * 2654435761U >> 24);
}

void fill(void *bytes, size_t size, unsigned int seed)
{
	for (size_t i = 0; i < size; i++)
		((uint8_t *)bytes)[i] = byte_at(i, seed);
}

bool holds(const void *bytes, size_t size, unsigned int seed)
{
	for (size_t i = 0; i < size; i++)
		if (((const uint8_t *)bytes)[i] != byte_at(i, seed))
			return false;
	return true;
}

void await_driver(const char *what)
{
	printf("%s\n", what);
	fflush(stdout);
	assert_int_equal(getchar(), '\n');
}

int main(int argc, char **argv)
{
	if (argc != 6) {
		fputs("usage: native_api SERVER_SOCKET CLIENT_SOCKET SERVER_IP PORT TEST\n",
		      stderr);
		return 2;
	}
	server_device.socket = argv[1];
	client_device.socket = argv[2];
	server_ip = argv[3];
	port = (uint16_t)strtoul(argv[4], NULL, 10);
	cmocka_set_test_filter(argv[5]);
	return test_core() + test_am_messages() + test_am_errors();
}
