/* SPDX-License-Identifier: BSD-3-Clause */
#include "playback/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "dpdk/eal.h"

static void reach_own_memory(struct machine *machine)
{
	const uint64_t probe = arc4random();
	const struct address_space_claim claim = {
		.pid = getpid(),
		.uid = getuid(),
		.mem_file = open("/proc/self/mem", O_RDWR | O_CLOEXEC),
		.probe_address = (uintptr_t)&probe,
		.probe_value = probe,
	};

	address_space_open(&machine->space, &claim);
	if (claim.mem_file >= 0)
		close(claim.mem_file);
	machine->domain.space = &machine->space;
	machine->everything = (struct region){
		.entry.domain = &machine->domain,
		.access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_ON_DEMAND,
		.length = UINT64_MAX,
	};
}

int machine_start(struct machine *machine, struct error *error)
{
	const struct eal_config eal = {.memory = pools_memory((struct pool_needs){.workers = 1})};
	int result;

	reach_own_memory(machine);
	if (machine->space.access == ADDRESS_SPACE_UNREACHABLE)
		return error_set(error, EPERM,
				 "both process_vm_readv and /proc/self/mem are forbidden here");
	result = eal_start(&eal, error);
	if (result)
		return result;
	machine->has_eal = true;
	if (pools_create(&machine->pools, (struct pool_needs){.workers = 1}, SOCKET_ID_ANY) ||
	    transport_init(&machine->transport, &machine->pools) || key_table_init(&machine->keys))
		return error_set(error, ENOMEM, "out of memory");
	/* The recorded host's window is not ours. */
	machine->transport.congestion.initial_window = 0;
	return 0;
}

void machine_stop(struct machine *machine)
{
	if (machine->transport.pools)
		transport_fini(&machine->transport);
	key_table_fini(&machine->keys);
	pools_destroy(&machine->pools);
	if (machine->domain.space)
		address_space_close(&machine->space);
}
