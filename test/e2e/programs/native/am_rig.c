/* SPDX-License-Identifier: BSD-3-Clause */
#include "rig.h"

struct end server, client;

static void on_connected(void *context, struct uroce_am_peer *peer)
{
	struct end *end = context;

	end->peer = peer;
	end->connected++;
}

static void on_closed(void *context, struct uroce_am_peer *peer, int status)
{
	struct end *end = context;

	(void)peer;
	end->close_status = status;
	end->closed++;
}

static void on_error(void *context, struct uroce_am_peer *peer, unsigned int id, int status)
{
	struct end *end = context;

	assert_ptr_equal(peer, end->peer);
	end->error_id = id;
	end->error_status = status;
	end->errors++;
}

/* Checks what came, and that each peer's seeds rise. It keeps offers for the test. */
static void on_message(void *context, const struct uroce_am_message *message)
{
	const unsigned int *header = message->header;
	struct end *end = context;

	assert_int_equal(message->id, ID);
	assert_int_equal(message->header_size, HEADER_SIZE);
	assert_true(holds(header + 1, HEADER_SIZE - sizeof(*header), ~*header));
	assert_true(*header > (uintptr_t)uroce_am_context(message->peer));
	uroce_am_set_context(message->peer, (void *)(uintptr_t)*header);
	end->seed = *header;
	end->length = message->length;
	end->messages++;
	if (message->offer) {
		assert_null(message->payload);
		end->offers[end->offer_count++] = message->offer;
	} else {
		assert_true(holds(message->payload, message->length, *header));
		end->eager_messages++;
	}
}

void end_open(struct end *end, const struct uroce_options *device, struct uroce_am_options options)
{
	*end = (struct end){0};
	options.context = end;
	options.connected = on_connected;
	options.closed = on_closed;
	options.error = on_error;
	OK(uroce_am_open(device, &options, &end->am));
	OK(uroce_am_set_handler(end->am, ID, on_message, end));
}

void ends_connect(struct uroce_am_options options)
{
	struct uroce_listener *listener;

	end_open(&server, &server_device, options);
	end_open(&client, &client_device, options);
	OK(uroce_listen(uroce_am_device(server.am), server_ip, port, &listener));
	OK(uroce_am_connect(client.am, server_ip, port, &client.peer));
	UNTIL(server.connected && client.connected);
}

int ends_setup(void **state)
{
	(void)state;
	ends_connect((struct uroce_am_options){0});
	return 0;
}

int ends_teardown(void **state)
{
	(void)state;
	uroce_am_close(client.am);
	uroce_am_close(server.am);
	return 0;
}

void ends_progress(void)
{
	assert_true(!server.am || uroce_am_progress(server.am, 0) >= 0);
	assert_true(!client.am || uroce_am_progress(client.am, 0) >= 0);
}

void note(void *context, int status)
{
	struct outcome *outcome = context;

	assert_int_equal(outcome->calls++, 0);
	outcome->status = status;
}

void expect(const struct outcome *outcome, int status)
{
	UNTIL(outcome->calls);
	assert_int_equal(outcome->status, status);
}

int send_to(struct uroce_am_peer *peer, enum uroce_am_protocol protocol, void *payload,
	    size_t length, unsigned int seed, struct outcome *outcome)
{
	unsigned int header[HEADER_SIZE / sizeof(unsigned int)] = {seed};

	fill(header + 1, sizeof(header) - sizeof(seed), ~seed);
	fill(payload, length, seed);
	return uroce_am_send(peer, &(struct uroce_am_request){.id = ID,
							      .protocol = protocol,
							      .header = header,
							      .header_size = sizeof(header),
							      .payload = payload,
							      .length = length,
							      .done = outcome ? note : NULL,
							      .context = outcome});
}
