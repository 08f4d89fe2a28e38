/* SPDX-License-Identifier: BSD-3-Clause */
/* No setting names a transport that must be there, so a library built without verbs still runs. */
#include "mpi.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/cli.h"

#define MCA_PREFIX "OMPI_MCA_"

/* clang-format off */
static const struct setting {
	const char *variable;
	const char *value;
	const char *unless[5]; /* other variables with which the user may have chosen */
} settings[] = {
	/* Debian switches Open MPI's UCX components off. An empty list allows all. */
	{MCA_PREFIX "pml", "", {NULL}},
	{MCA_PREFIX "osc", "", {NULL}},
	/* Open MPI would prefer UCX only on Mellanox's devices. */
	{MCA_PREFIX "opal_common_ucx_devices", "any",
	 {MCA_PREFIX "pml_ucx_devices", MCA_PREFIX "osc_ucx_devices"}},

	/* UCX would use shared memory within a host, and split large messages with TCP. */
	{"UCX_TLS", "^sm", {NULL}},
	{"UCX_TCP_PUT_ENABLE", "n", {"UCX_TLS"}},
	/* Its strong fence READs with a key that only Mellanox's devices have. */
	{"UCX_FENCE_MODE", "weak", {"UCX_MAX_RMA_RAILS"}},
	/* Not every version of it reads all of these. */
	{"UCX_WARN_UNUSED_ENV_VARS", "n", {NULL}},

	/* MPICH has shared memory of its own. */
	{"MPIR_CVAR_NOLOCAL", "1",
	 {"MPIR_CVAR_NO_LOCAL", "MPICH_NOLOCAL", "MPICH_NO_LOCAL", "MPIR_PARAM_NOLOCAL"}},
	/* It would rank libfabric's sockets above verbs for their atomics, which it can emulate. */
	{"MPIR_CVAR_CH4_OFI_ENABLE_ATOMICS", "0", {"MPICH_CH4_OFI_ENABLE_ATOMICS", "FI_PROVIDER"}},
};
/* clang-format on */

/* Whether a line of the file gives `key` a value. `folder` may be NULL. */
static bool file_sets(const char *folder, const char *file, const char *key)
{
	char path[PATH_MAX], *line = NULL;
	bool found = false;
	size_t size;
	FILE *in;

	if (!folder)
		return false;
	snprintf(path, sizeof(path), "%s/%s", folder, file);
	in = fopen(path, "re");
	if (!in)
		return false;
	while (!found && getline(&line, &size, in) > 0) {
		const char *word = line + strspn(line, " \t");

		found = strcspn(word, " \t=") == strlen(key) &&
			strncmp(word, key, strlen(key)) == 0;
	}
	free(line);
	fclose(in);
	return found;
}

/* A variable of ours would override the user's files too. The system's files are meant to be. */
static bool is_chosen(const char *variable)
{
	const char *home = getenv("HOME");

	if (getenv(variable))
		return true;
	if (strncmp(variable, MCA_PREFIX, strlen(MCA_PREFIX)) == 0)
		return getenv(MCA_PREFIX "mca_base_param_files") ||
		       file_sets(home, ".openmpi/mca-params.conf", variable + strlen(MCA_PREFIX));
	return file_sets(home, "ucx.conf", variable) || file_sets(".", "ucx.conf", variable) ||
	       file_sets(getenv("UCX_CONFIG_DIR"), "ucx.conf", variable);
}

/* On a loop port of its own, a rank could reach no other. */
static bool is_lone_rank(const struct run_options *options)
{
	for (char **word = options->daemon; *word; word++) {
		const char *port = option_value(word, "--port");

		if ((port && strcmp(port, "loop") != 0) || option_value(word, "--config"))
			return false;
	}
	return (options->in_process || options->daemon[0]) &&
	       (getenv("PMIX_RANK") || getenv("PMI_RANK"));
}

static bool is_ours_to_set(const struct setting *setting)
{
	for (const char *const *name = setting->unless; *name; name++)
		if (is_chosen(*name))
			return false;
	return !is_chosen(setting->variable);
}

bool mpi_prefer_rdma(const struct run_options *options)
{
	bool ours[COUNT_OF(settings)];

	if (is_lone_rank(options))
		return true;
	/* All are judged first, or one of ours would pass for the user's. */
	for (size_t i = 0; i < COUNT_OF(settings); i++)
		ours[i] = is_ours_to_set(&settings[i]);
	for (size_t i = 0; i < COUNT_OF(settings); i++)
		if (ours[i] && setenv(settings[i].variable, settings[i].value, 1) < 0)
			return cli_fail(false, "cannot set the environment: %s", strerror(errno));
	return true;
}
