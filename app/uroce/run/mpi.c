/* SPDX-License-Identifier: BSD-3-Clause */
/* No setting names a transport that must be there, so a library built without verbs still runs. */
#include "mpi.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/cli.h"

#define MCA_PREFIX "OMPI_MCA_"

static const struct setting {
	const char *variable;
	const char *value;
	const char *synonyms[5];
} settings[] = {
	/* Debian switches Open MPI's UCX components off. An empty list allows all. */
	{MCA_PREFIX "pml", "", {NULL}},
	{MCA_PREFIX "osc", "", {NULL}},
	/* Otherwise it prefers UCX only on Mellanox's devices. */
	{MCA_PREFIX "opal_common_ucx_devices",
	 "any",
	 {MCA_PREFIX "pml_ucx_devices", MCA_PREFIX "osc_ucx_devices"}},
	/* Between the ranks of one host, UCX and MPICH each have their own shared memory. */
	{"UCX_TLS", "^sm", {NULL}},
	{"MPIR_CVAR_NOLOCAL",
	 "1",
	 {"MPIR_CVAR_NO_LOCAL", "MPICH_NOLOCAL", "MPICH_NO_LOCAL", "MPIR_PARAM_NOLOCAL"}},
	/* MPICH ranks libfabric's sockets above its verbs for their atomics, which it can do
	   itself. */
	{"MPIR_CVAR_CH4_OFI_ENABLE_ATOMICS", "0", {"MPICH_CH4_OFI_ENABLE_ATOMICS", "FI_PROVIDER"}},
};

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

bool mpi_prefer_rdma(const struct run_options *options)
{
	if (is_lone_rank(options))
		return true;
	for (size_t i = 0; i < COUNT_OF(settings); i++) {
		const struct setting *setting = &settings[i];
		bool chosen = is_chosen(setting->variable);

		for (const char *const *name = setting->synonyms; *name && !chosen; name++)
			chosen = is_chosen(*name);
		if (!chosen && setenv(setting->variable, setting->value, 1) < 0)
			return cli_fail(false, "cannot set the environment: %s", strerror(errno));
	}
	return true;
}
