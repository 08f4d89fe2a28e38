/* SPDX-License-Identifier: BSD-3-Clause */
/* InfiniBand's rate codes, as signalling rates and as multiples of 2.5 Gbit/s. */
#include <infiniband/verbs.h>

enum unit {
	MBPS,
	MULTIPLE,
	UNITS
};

/* 0 where rdma-core gives a rate no value. */
static const int rates[][UNITS] = {
	[IBV_RATE_2_5_GBPS] = {2500, 1},       [IBV_RATE_5_GBPS] = {5000, 2},
	[IBV_RATE_10_GBPS] = {10000, 4},       [IBV_RATE_14_GBPS] = {14062, 0},
	[IBV_RATE_20_GBPS] = {20000, 8},       [IBV_RATE_25_GBPS] = {25781, 0},
	[IBV_RATE_28_GBPS] = {28125, 11},      [IBV_RATE_30_GBPS] = {30000, 12},
	[IBV_RATE_40_GBPS] = {40000, 16},      [IBV_RATE_50_GBPS] = {53125, 20},
	[IBV_RATE_56_GBPS] = {56250, 0},       [IBV_RATE_60_GBPS] = {60000, 24},
	[IBV_RATE_80_GBPS] = {80000, 32},      [IBV_RATE_100_GBPS] = {103125, 0},
	[IBV_RATE_112_GBPS] = {112500, 0},     [IBV_RATE_120_GBPS] = {120000, 48},
	[IBV_RATE_168_GBPS] = {168750, 0},     [IBV_RATE_200_GBPS] = {206250, 0},
	[IBV_RATE_300_GBPS] = {309375, 0},     [IBV_RATE_400_GBPS] = {425000, 160},
	[IBV_RATE_600_GBPS] = {637500, 240},   [IBV_RATE_800_GBPS] = {850000, 320},
	[IBV_RATE_1200_GBPS] = {1275000, 480},
};

#define RATE_COUNT (sizeof(rates) / sizeof(rates[0]))

static int value_of(enum ibv_rate rate, enum unit unit)
{
	return (size_t)rate < RATE_COUNT && rates[rate][unit] ? rates[rate][unit] : -1;
}

static enum ibv_rate rate_of(int value, enum unit unit)
{
	for (size_t rate = 0; rate < RATE_COUNT; rate++)
		if (rates[rate][unit] == value)
			return (enum ibv_rate)rate;
	return IBV_RATE_MAX;
}

int ibv_rate_to_mbps(enum ibv_rate rate)
{
	return value_of(rate, MBPS);
}

int ibv_rate_to_mult(enum ibv_rate rate)
{
	return value_of(rate, MULTIPLE);
}

enum ibv_rate mbps_to_ibv_rate(int mbps)
{
	return rate_of(mbps, MBPS);
}

enum ibv_rate mult_to_ibv_rate(int mult)
{
	return rate_of(mult, MULTIPLE);
}
