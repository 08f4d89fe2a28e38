/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/impair/impairment.h"

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <rte_common.h>

#include "wire/layout.h"
#include "wire/opcode.h"
#include "wire/psn.h"

#define DELAY_MAX_NS 10e9
#define RANGE_FORMS "a number below 2^24 or a range, as in 100 or 0x10-0x1f"
#define CHANCE_FORMS "a percentage, as in 1% or 0.01%"

/* The readers move `text` past what they read. */
static bool read_integer(const char **text, uint64_t *number)
{
	char *end;

	if (!isdigit((unsigned char)**text))
		return false;
	errno = 0;
	*number = strtoull(*text, &end, strncasecmp(*text, "0x", 2) == 0 ? 16 : 10);
	*text = end;
	return errno == 0;
}

/* Not strtod(), whose decimal point follows the locale of a program that embeds the engine. */
static bool read_decimal(const char **text, double *number)
{
	double place = 1;
	uint64_t whole;

	if (!read_integer(text, &whole))
		return false;
	*number = (double)whole;
	if (**text != '.')
		return true;
	while (isdigit((unsigned char)*++*text)) {
		place /= 10;
		*number += (**text - '0') * place;
	}
	return true;
}

static bool parse_chance(const char *text, void *field)
{
	double *chance = field;

	if (!read_decimal(&text, chance))
		return false;
	*chance /= 100;
	return strcmp(text, "%") == 0 && *chance <= 1;
}

static bool parse_range(const char *text, uint64_t min, uint64_t max, struct range *range)
{
	if (!read_integer(&text, &range->first))
		return false;
	range->last = range->first;
	if (*text == '-') {
		text++;
		if (!read_integer(&text, &range->last))
			return false;
	}
	return !*text && min <= range->first && range->first <= range->last && range->last <= max;
}

static bool parse_delay(const char *text, void *delay_ns)
{
	static const char *const units[] = {"us", "ms", "s"};
	double delay;

	if (!read_decimal(&text, &delay))
		return false;
	for (size_t i = 0; i < RTE_DIM(units); i++) {
		delay *= 1000;
		if (strcasecmp(text, units[i]) == 0 && delay <= DELAY_MAX_NS) {
			*(uint64_t *)delay_ns = (uint64_t)delay;
			return true;
		}
	}
	return false;
}

static bool parse_direction(const char *text, void *direction)
{
	static const char *const names[] = {
		[DIRECTION_TX] = "tx", [DIRECTION_RX] = "rx", [DIRECTION_BOTH] = "both"};

	for (enum direction i = DIRECTION_TX; i <= DIRECTION_BOTH; i++) {
		if (strcasecmp(text, names[i]) == 0) {
			*(enum direction *)direction = i;
			return true;
		}
	}
	return false;
}

static bool parse_opcode(const char *text, void *range)
{
	for (size_t i = 0; i < RTE_DIM(opcode_table); i++) {
		if (opcode_table[i].name && strcasecmp(text, opcode_table[i].name) == 0) {
			*(struct range *)range = (struct range){i, i};
			return true;
		}
	}
	return parse_range(text, 0, UINT8_MAX, range);
}

static bool parse_qpn_or_psn(const char *text, void *range)
{
	return parse_range(text, 0, PSN_MASK, range);
}

static bool parse_nth(const char *text, void *range)
{
	return parse_range(text, 1, UINT64_MAX, range);
}

static bool parse_seed(const char *text, void *seed)
{
	return read_integer(&text, seed) && !*text;
}

/* Parses NAME[=VALUE] into the last rule. Returns 1 for an effect, 0 for others, or -EINVAL. */
static int parse_item(struct impairment *impairment, char *value, struct error *error)
{
	struct impairment_rule *rule = &impairment->rules[impairment->rule_count - 1];
	const struct {
		const char *name;
		bool (*parse)(const char *text, void *field);
		void *field;
		const char *takes;
	} items[] = {
		{"loss", parse_chance, &rule->chances[EFFECT_LOSS], CHANCE_FORMS},
		{"duplicate", parse_chance, &rule->chances[EFFECT_DUPLICATE], CHANCE_FORMS},
		{"reorder", parse_chance, &rule->chances[EFFECT_REORDER], CHANCE_FORMS},
		{"corrupt", parse_chance, &rule->chances[EFFECT_CORRUPT], CHANCE_FORMS},
		{"mark", parse_chance, &rule->chances[EFFECT_MARK], CHANCE_FORMS},
		{"delay", parse_delay, &rule->delay_ns, "a time of up to 10s, as in 50us or 2.5ms"},
		{"dir", parse_direction, &rule->direction, "tx, rx or both"},
		{"opcode", parse_opcode, &rule->opcode,
		 "a name such as RC_ACK or RC_WRITE_LAST, a number, or a range"},
		{"qp", parse_qpn_or_psn, &rule->qpn, RANGE_FORMS},
		{"psn", parse_qpn_or_psn, &rule->psn, RANGE_FORMS},
		{"nth", parse_nth, &rule->nth, "a count from 1 or a range, as in 1 or 10-19"},
		{"seed", parse_seed, &impairment->seed, "a whole number"},
	};
	const char *name = strsep(&value, "=");

	for (size_t i = 0; i < RTE_DIM(items); i++) {
		const bool is_chance = items[i].parse == parse_chance;
		const char *bare_value = is_chance ? "100%" : "";
		const char *text = value ? value : bare_value;

		if (strcasecmp(name, items[i].name) != 0)
			continue;
		if (items[i].parse(text, items[i].field))
			return is_chance || items[i].parse == parse_delay;
		return error_set(error, EINVAL, "the impairment's %s takes %s, not '%.32s'", name,
				 items[i].takes, text);
	}
	return error_set(
		error, EINVAL,
		"an impairment has no '%.32s': use loss, duplicate, reorder, corrupt, mark, "
		"delay, dir, opcode, qp, psn, nth and seed, as in loss=1%%,seed=7",
		name);
}

static int parse_rule(struct impairment *impairment, char *text, struct error *error)
{
	static const struct range any = {0, UINT64_MAX};
	bool has_effect = false;

	if (impairment->rule_count == IMPAIRMENT_RULES)
		return error_set(error, EINVAL,
				 "an impairment has at most %d rules: join some with a range",
				 IMPAIRMENT_RULES);
	impairment->rules[impairment->rule_count++] = (struct impairment_rule){
		.direction = DIRECTION_TX, .opcode = any, .qpn = any, .psn = any, .nth = any};
	while (text) {
		char *item = strsep(&text, ",");
		const int result = parse_item(impairment, item + strspn(item, " "), error);

		if (result < 0)
			return result;
		has_effect |= result > 0;
	}
	if (!has_effect)
		return error_set(error, EINVAL,
				 "rule %u of the impairment does nothing: add loss, duplicate, "
				 "reorder, corrupt, mark or delay",
				 impairment->rule_count);
	return 0;
}

int impairment_parse(struct impairment *impairment, const char *text, struct error *error)
{
	const size_t size = strnlen(text, IMPAIRMENT_TEXT_MAX) + 1;
	char copy[IMPAIRMENT_TEXT_MAX];
	char *rest = copy;
	int result = 0;

	if (size > IMPAIRMENT_TEXT_MAX)
		return error_set(error, EINVAL,
				 "an impairment has at most %d characters: shorten it",
				 IMPAIRMENT_TEXT_MAX - 1);
	*impairment = (struct impairment){.seed = 1};
	memcpy(impairment->text, text, size);
	memcpy(copy, text, size);
	if (strcasecmp(text, "off") == 0)
		return 0;
	while (rest && !result)
		result = parse_rule(impairment, strsep(&rest, ";"), error);
	return result;
}
