/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/connection/embed.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

const struct abi_embed *client_load_engine(const char **why)
{
	const char *path = secure_getenv(ABI_EMBED_PATH_VARIABLE);
	void *object = path ? dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE) : NULL;
	const struct abi_embed *table = object ? dlsym(object, ABI_EMBED_TABLE) : NULL;

	if (table && table->version == ABI_VERSION)
		return table;
	*why = path && !table ? dlerror() : "no engine of this version is named";
	return NULL;
}

/* The program's other processes may be starting too. One gets the engine, and serves the rest. */
static int start_and_connect(const struct abi_embed *table, struct client_connection *connection,
			     const struct sockaddr_un *address)
{
	struct sockaddr_un copy = *address;
	const int folder = open(dirname(copy.sun_path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int error;

	if (folder >= 0)
		TEMP_FAILURE_RETRY(flock(folder, LOCK_EX));
	error = client_connect(connection, address->sun_path);
	if (error == -ENOENT || error == -ECONNREFUSED) {
		error = table->start();
		if (!error)
			error = client_connect(connection, address->sun_path);
	}
	if (folder >= 0) {
		flock(folder, LOCK_UN);
		close(folder);
	}
	return error;
}

int client_connect_engine(struct client_connection *connection, const char *path)
{
	const char *ours = secure_getenv(ABI_EMBED_SOCKET_VARIABLE);
	const struct abi_embed *table;
	struct sockaddr_un address;
	const char *why;

	if (!ours || (path ? abi_socket_address(&address, path) : client_find_socket(&address)) ||
	    strcmp(address.sun_path, ours) != 0)
		return client_connect(connection, path);
	abi_reserve_standard_fds();
	table = client_load_engine(&why);
	return table ? start_and_connect(table, connection, &address) : -ELIBACC;
}

abi_assist_fn *client_find_assist(const struct client_connection *connection)
{
	const struct abi_embed *table;
	const char *why;

	if (!client_is_host(connection))
		return NULL;
	table = client_load_engine(&why);
	return table ? table->find_assist() : NULL;
}
