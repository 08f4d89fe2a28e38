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

static const char *const effect_names[EFFECT_COUNT] = {
	[EFFECT_LOSS] = "loss",	      [EFFECT_DUPLICATE] = "duplicate",
	[EFFECT_REORDER] = "reorder", [EFFECT_CORRUPT] = "corrupt",
	[EFFECT_MARK] = "mark",
};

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

static bool parse_chance(const char *text, double *chance)
{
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

static struct impairment_rule *last_rule(struct impairment *impairment)
{
	return &impairment->rules[impairment->rule_count - 1];
}

static bool set_delay(struct impairment *impairment, const char *text)
{
	static const char *const units[] = {"us", "ms", "s"};
	double delay;

	if (!read_decimal(&text, &delay))
		return false;
	for (size_t i = 0; i < RTE_DIM(units); i++) {
		delay *= 1000;
		if (strcasecmp(text, units[i]) == 0 && delay <= DELAY_MAX_NS) {
			last_rule(impairment)->delay_ns = (uint64_t)delay;
			return true;
		}
	}
	return false;
}

static bool set_direction(struct impairment *impairment, const char *text)
{
	static const char *const names[] = {
		[DIRECTION_TX] = "tx", [DIRECTION_RX] = "rx", [DIRECTION_BOTH] = "both"};

	for (enum direction i = DIRECTION_TX; i <= DIRECTION_BOTH; i++) {
		if (strcasecmp(text, names[i]) == 0) {
			last_rule(impairment)->direction = i;
			return true;
		}
	}
	return false;
}

static bool set_opcode(struct impairment *impairment, const char *text)
{
	struct range *range = &last_rule(impairment)->opcode;

	for (size_t i = 0; i < RTE_DIM(opcode_table); i++) {
		if (opcode_table[i].name && strcasecmp(text, opcode_table[i].name) == 0) {
			*range = (struct range){i, i};
			return true;
		}
	}
	return parse_range(text, 0, UINT8_MAX, range);
}

static bool set_qpn(struct impairment *impairment, const char *text)
{
	return parse_range(text, 0, QPN_MASK, &last_rule(impairment)->qpn);
}

static bool set_psn(struct impairment *impairment, const char *text)
{
	return parse_range(text, 0, PSN_MASK, &last_rule(impairment)->psn);
}

static bool set_nth(struct impairment *impairment, const char *text)
{
	return parse_range(text, 1, UINT64_MAX, &last_rule(impairment)->nth);
}

static bool set_seed(struct impairment *impairment, const char *text)
{
	return read_integer(&text, &impairment->seed) && !*text;
}

static const struct {
	const char *name;
	bool (*set)(struct impairment *impairment, const char *text);
	const char *takes;
} settings[] = {
	{"delay", set_delay, "a time of up to 10s, as in 50us or 2.5ms"},
	{"dir", set_direction, "tx, rx or both"},
	{"opcode", set_opcode, "a name such as RC_ACK or RC_WRITE_LAST, a number, or a range"},
	{"qp", set_qpn, RANGE_FORMS},
	{"psn", set_psn, RANGE_FORMS},
	{"nth", set_nth, "a count from 1 or a range, as in 1 or 10-19"},
	{"seed", set_seed, "a whole number"},
};

static int refuse_value(const char *name, const char *takes, const char *value, struct error *error)
{
	return error_set(error, EINVAL, "the impairment's %s takes %s, not '%.32s'", name, takes,
			 value ? value : "");
}

static int parse_item(struct impairment *impairment, char *value, struct error *error)
{
	const char *name = strsep(&value, "=");

	for (enum effect i = 0; i < EFFECT_COUNT; i++) {
		if (strcasecmp(name, effect_names[i]) != 0)
			continue;
		if (parse_chance(value ? value : "100%", &last_rule(impairment)->chances[i]))
			return 0;
		return refuse_value(name, "a percentage, as in 1% or 0.01%", value, error);
	}
	for (size_t i = 0; i < RTE_DIM(settings); i++) {
		if (strcasecmp(name, settings[i].name) != 0)
			continue;
		if (value && settings[i].set(impairment, value))
			return 0;
		return refuse_value(name, settings[i].takes, value, error);
	}
	return error_set(
		error, EINVAL,
		"an impairment has no '%.32s': use loss, duplicate, reorder, corrupt, mark, "
		"delay, dir, opcode, qp, psn, nth and seed, as in loss=1%%,seed=7",
		name);
}

static bool names_effect(const char *item)
{
	for (enum effect i = 0; i < EFFECT_COUNT; i++) {
		if (strcasecmp(item, effect_names[i]) == 0)
			return true;
	}
	return strcasecmp(item, "delay") == 0;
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
		int result;

		item += strspn(item, " ");
		result = parse_item(impairment, item, error);
		if (result)
			return result;
		has_effect |= names_effect(item); /* which now ends at its name */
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
