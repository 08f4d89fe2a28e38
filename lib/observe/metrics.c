/* SPDX-License-Identifier: BSD-3-Clause */
#include "observe/metrics.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <strings.h>

#include "control/control.h"
#include "observe/exposition.h"

#define OPENMETRICS_TYPE "application/openmetrics-text"
#define HEADER_BYTES_MAX 4096
#define CONNECTIONS_MAX 32
#define LIFETIME_S 5

/* evhttp has only an idle timeout, so we keep each socket to limit its whole lifetime. */
struct connection {
	struct bufferevent *socket; /* or NULL */
	struct event *deadline;
};

struct metrics {
	struct evhttp *http;
	struct evconnlistener *listener;
	struct connection connections[CONNECTIONS_MAX];
	unsigned int oldest;
};

struct socket_address {
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	};
	int len;
};

static int parse_address(const char *text, struct socket_address *address, struct error *error)
{
	static const char localhost[] = "localhost:";
	char numeric[32];
	const char *port;

	address->len = sizeof(address->v6);
	if (strncasecmp(text, localhost, strlen(localhost)) == 0) {
		snprintf(numeric, sizeof(numeric), "127.0.0.1:%s", text + strlen(localhost));
		text = numeric;
	}
	port = strrchr(text, ':');
	/* libevent reads the port with atoi(), and leaves a missing one as 0. */
	if (port && strlen(port) <= strlen(":65535") &&
	    port[1 + strspn(port + 1, "0123456789")] == '\0' &&
	    evutil_parse_sockaddr_port(text, &address->any, &address->len) == 0 &&
	    (address->any.sa_family == AF_INET ? address->v4.sin_port : address->v6.sin6_port))
		return 0;
	return error_set(
		error, EINVAL,
		"--metrics takes an address and a port, such as localhost:9479 or [::1]:9479");
}

int metrics_check_address(const char *address, struct error *error)
{
	struct socket_address parsed;

	return parse_address(address, &parsed, error);
}

static void handle_scrape(struct evhttp_request *request, void *control)
{
	const char *accept =
		evhttp_find_header(evhttp_request_get_input_headers(request), "Accept");
	const bool openmetrics = accept && strstr(accept, OPENMETRICS_TYPE);

	exposition_write(control, openmetrics, evhttp_request_get_output_buffer(request));
	evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
			  openmetrics ? OPENMETRICS_TYPE "; version=1.0.0; charset=utf-8"
				      : "text/plain; version=0.0.4; charset=utf-8");
	/* Each request needs a connection of its own, so that the pause below limits them too. */
	evhttp_add_header(evhttp_request_get_output_headers(request), "Connection", "close");
	evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

static void resume(evutil_socket_t fd __rte_unused, short what __rte_unused, void *listener)
{
	evconnlistener_enable(listener);
}

/* Runs after each connection or error, so that scrapers can't occupy the control thread. */
static void pause_listening(struct evconnlistener *listener, void *arg __rte_unused)
{
	static const struct timeval pause = {.tv_usec = 20000};

	if (event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume, listener,
			    &pause) == 0)
		evconnlistener_disable(listener);
}

/* Makes evhttp close the connection. The event does nothing if evhttp has done so already. */
static void end_connection(evutil_socket_t fd __rte_unused, short what __rte_unused, void *arg)
{
	struct connection *connection = arg;

	if (!connection->socket)
		return;
	bufferevent_trigger_event(connection->socket, BEV_EVENT_READING | BEV_EVENT_TIMEOUT, 0);
	bufferevent_decref(connection->socket);
	connection->socket = NULL;
}

/* Closes the oldest connection if need be, so that idle ones can't lock a scraper out. */
static struct bufferevent *accepted(struct event_base *events, void *arg)
{
	static const struct timeval lifetime = {.tv_sec = LIFETIME_S};
	struct metrics *metrics = arg;
	struct connection *connection = &metrics->connections[metrics->oldest++ % CONNECTIONS_MAX];

	pause_listening(metrics->listener, NULL);
	end_connection(-1, 0, connection);
	connection->socket = bufferevent_socket_new(events, -1, BEV_OPT_CLOSE_ON_FREE);
	if (connection->socket) {
		bufferevent_incref(connection->socket);
		bufferevent_setwatermark(connection->socket, EV_READ, 0,
					 (size_t)2 * HEADER_BYTES_MAX);
		evtimer_add(connection->deadline, &lifetime);
	}
	return connection->socket;
}

/* metrics_close() frees what this has made, whatever the result. */
static bool create_server(struct control *control, struct metrics *metrics)
{
	for (unsigned int i = 0; i < CONNECTIONS_MAX; i++) {
		struct connection *connection = &metrics->connections[i];

		connection->deadline = evtimer_new(control->events, end_connection, connection);
		if (!connection->deadline)
			return false;
	}
	metrics->http = evhttp_new(control->events);
	if (!metrics->http)
		return false;
	evhttp_set_bevcb(metrics->http, accepted, metrics);
	evhttp_set_allowed_methods(metrics->http, EVHTTP_REQ_GET);
	evhttp_set_max_headers_size(metrics->http, HEADER_BYTES_MAX);
	evhttp_set_max_body_size(metrics->http, 0);
	return evhttp_set_cb(metrics->http, "/metrics", handle_scrape, control) == 0;
}

int metrics_open(struct control *control, struct metrics **metrics, struct error *error)
{
	const char *text = control->config.metrics_address;
	struct socket_address address;
	struct evconnlistener *listener;

	if (!text)
		return 0;
	if (parse_address(text, &address, error))
		return -EINVAL;
	listener = evconnlistener_new_bind(control->events, NULL, NULL,
					   LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC |
						   LEV_OPT_REUSEABLE,
					   -1, &address.any, address.len);
	if (!listener)
		return error_set(error, errno, "can't listen on %s (%s): choose another --metrics",
				 text, strerror(errno));

	*metrics = calloc(1, sizeof(**metrics));
	if (!*metrics || !create_server(control, *metrics) ||
	    !evhttp_bind_listener((*metrics)->http, listener)) {
		evconnlistener_free(listener);
		return error_set(error, ENOMEM, "out of memory");
	}
	(*metrics)->listener = listener;
	evconnlistener_set_error_cb(listener, pause_listening);
	return 0;
}

void metrics_close(struct metrics *metrics)
{
	if (!metrics)
		return;
	for (unsigned int i = 0; i < CONNECTIONS_MAX && metrics->connections[i].deadline; i++) {
		end_connection(-1, 0, &metrics->connections[i]);
		event_free(metrics->connections[i].deadline);
	}
	if (metrics->http)
		evhttp_free(metrics->http);
	free(metrics);
}
