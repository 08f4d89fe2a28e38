/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/ip_id.h"

#include "wire/icrc_field.h"

/* A counter passes through 0 too, but only once before it leaves a train's range. */
#define ZEROS_OF_TRAINS 2

bool ip_id_recover(struct ip_id_history *history, uint32_t delta, uint32_t ip_len, uint16_t *id)
{
	const uint32_t after = ip_len - ICRC_LEN - IPV4_ID_AT - sizeof(*id);
	uint16_t change = 0;
	uint16_t found;

	if (delta && (ip_len % 4 != 0 || !icrc_field_solve(delta, after, &change))) {
		history->refused = false;
		return false;
	}
	found = *id ^ change;

	/* Two such packets running are no accident: another stack has taken over the address. */
	history->refused = history->zeros == ZEROS_OF_TRAINS && found >= IP_ID_TRAIN_MAX &&
			   found != (uint16_t)(history->last + 1) && !history->refused;
	if (history->refused)
		return false;
	if (found >= IP_ID_TRAIN_MAX)
		history->zeros = 0;
	else if (found == 0 && history->zeros < ZEROS_OF_TRAINS)
		history->zeros++;
	*id = history->last = found;
	return true;
}
