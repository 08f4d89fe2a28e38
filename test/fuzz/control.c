/* SPDX-License-Identifier: BSD-3-Clause */
/* Control messages into a real engine, which must answer each and free all that a client held. */
#include "fuzz/control.h"

#include <dirent.h>
#include <errno.h>
#include <event2/event.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "control/impair.h"
#include "engine/engine.h"
#include "engine/server.h"

#define MESSAGE_MAX 1024

static char folder[] = "/tmp/uroce-fuzz.XXXXXX";
static char socket_path[sizeof(folder) + sizeof("/socket")];
static struct engine *engine;

static unsigned int count_descriptors(void)
{
	DIR *list = opendir("/proc/self/fd");
	unsigned int count = 0;

	assert_non_null(list);
	while (readdir(list))
		count++;
	closedir(list);
	return count;
}

static void check_log_line(const char *line)
{
	assert_null(strchr(line, '\n'));
}

void fuzz_start(void)
{
	const struct engine_config config = {
		.socket_path = socket_path,
		.device_count = 1,
		.devices = {{.name = "uroce0", .port.spec = "loop"}},
		.log = check_log_line,
	};
	struct error error;

	signal(SIGPIPE, SIG_IGN);
	assert_non_null(mkdtemp(folder));
	snprintf(socket_path, sizeof(socket_path), "%s/socket", folder);
	if (engine_start(&config, &engine, &error))
		fail_msg("%s", error.text);
}

void fuzz_stop(void)
{
	engine_stop(engine);
	rmdir(folder);
}

int control_connect(void)
{
	int ends[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends), 0);
	server_accept(&engine->control, ends[0]);
	return ends[1];
}

void control_exchange(int socket, struct input *input, struct exchange *exchange)
{
	const size_t len = take(input, 1) == UINT8_MAX ? 1 + take_below(input, MESSAGE_MAX)
						       : exchange->request_len;
	uint8_t message[MESSAGE_MAX] = {0};
	ssize_t got;

	assert_in_range(exchange->request_len, 1, sizeof(message));
	memcpy(message, exchange->request, exchange->request_len);
	assert_int_equal(abi_message_send(socket, message, len, &exchange->request_fds), 0);
	do {
		event_base_loop(engine->control.events, EVLOOP_ONCE);
		got = abi_message_receive(socket, exchange->reply, exchange->reply_len,
					  &exchange->reply_fds);
	} while (got == -EAGAIN);
	assert_int_equal(got, exchange->reply_len);
}

void control_settle(void)
{
	control_quiesce(&engine->control);
	event_base_loop(engine->control.events, EVLOOP_NONBLOCK);
}

bool fuzz_one(struct input *input)
{
	/* Counted anew each time, since libFuzzer opens pipes of its own between inputs. */
	const unsigned int idle_descriptors = count_descriptors();
	struct error error;
	bool connected;

	connected = take_flag(input) ? control_run_cm(input) : control_run_verbs(input);

	while (engine->control.client_count)
		event_base_loop(engine->control.events, EVLOOP_ONCE);
	for (enum object_kind kind = 0; kind < OBJECT_KINDS; kind++)
		assert_int_equal(engine->control.devices[0]->object_counts[kind], 0);
	assert_int_equal(engine->control.devices[0]->group_count, 0);
	assert_int_equal(count_descriptors(), idle_descriptors);
	if (engine->control.devices[0]->impairment &&
	    engine->control.devices[0]->impairment->rule_count)
		assert_int_equal(impair_device(engine->control.devices[0], "off", &error), 0);
	return connected;
}
