/* SPDX-License-Identifier: BSD-3-Clause */
/* <uroce/dpdk.h> */
#include <errno.h>
#include <rte_mbuf.h>
#include <stdlib.h>
#include <string.h>

#include "abi/message.h"
#include "datapath/worker.h"
#include "embed/control_thread.h"
#include "embed/uroce/dpdk.h"

#define DISCARD_BURST 32

struct uroce_dpdk {
	struct control_thread thread;
	char **words; /* the engine's configuration points into them */
};

/* A process can have only one engine at a time, because its DPDK rings have fixed names. */
static atomic_bool engine_exists;

static bool copy_words(struct uroce_dpdk *self, const char *const *arguments)
{
	size_t count = 0;

	while (arguments && arguments[count])
		count++;
	self->words = calloc(count + 1, sizeof(char *));
	for (size_t i = 0; self->words && i < count; i++) {
		self->words[i] = strdup(arguments[i]);
		if (!self->words[i])
			return false;
	}
	return self->words;
}

static int configure(struct uroce_dpdk *self, const struct uroce_dpdk_options *options)
{
	struct engine_config *config = &self->thread.options.engine;
	struct error *error = &self->thread.error;
	const int result = copy_words(self, options->arguments)
				   ? control_thread_parse(&self->thread, self->words)
				   : error_set(error, ENOMEM, "out of memory");

	if (result)
		return result;
	for (size_t i = 0; i < RTE_DIM(options->reserved); i++) {
		if (options->reserved[i])
			return error_set(error, EINVAL, "the options need a later uroce");
	}
	if (config->cpu_count || config->eal_argument_count)
		return error_set(error, EINVAL, "the application chooses cores and EAL arguments");
	if (options->workers > LIMIT_WORKERS)
		return error_set(error, EINVAL, "there can be at most %d workers", LIMIT_WORKERS);
	config->mode = ENGINE_IN_DPDK_APP;
	config->cpu_count = options->workers;
	config->log = options->log;
	return 0;
}

static void release(struct uroce_dpdk *self)
{
	for (char **word = self->words; word && *word; word++)
		free(*word);
	free(self->words);
	free(self);
}

static int start(struct uroce_dpdk *self)
{
	int result;

	if (atomic_exchange(&engine_exists, true))
		return error_set(&self->thread.error, EBUSY,
				 "this process has an engine already: give that one all the ports");
	result = control_thread_start(&self->thread);
	if (result)
		engine_exists = false;
	return result;
}

int uroce_dpdk_start(const struct uroce_dpdk_options *options, struct uroce_dpdk **engine)
{
	static const struct uroce_dpdk_options defaults;
	struct uroce_dpdk *self = calloc(1, sizeof(*self));
	int result;

	if (!self)
		return -ENOMEM;
	if (!options)
		options = &defaults;
	abi_reserve_standard_fds();
	result = configure(self, options);
	if (!result)
		result = start(self);
	if (!result) {
		*engine = self;
		return 0;
	}
	if (options->log)
		options->log(self->thread.error.text);
	release(self);
	return result;
}

uint16_t uroce_dpdk_poll(struct uroce_dpdk *engine, uint32_t worker, struct rte_mbuf **others,
			 uint16_t room)
{
	const struct control *control = &engine->thread.engine->control;
	struct rte_mbuf *unwanted[DISCARD_BURST];

	if (worker >= control->worker_count)
		return 0;
	if (others)
		return worker_poll(control->workers[worker], others, room);
	rte_pktmbuf_free_bulk(unwanted,
			      worker_poll(control->workers[worker], unwanted, DISCARD_BURST));
	return 0;
}

void uroce_dpdk_stop(struct uroce_dpdk *engine)
{
	if (!engine)
		return;
	control_thread_stop(&engine->thread, NULL);
	release(engine);
	engine_exists = false;
}
