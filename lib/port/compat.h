/* SPDX-License-Identifier: BSD-3-Clause */
/* All that differs between the versions of DPDK that we build with. */
#pragma once

#include <rte_version.h>

/* From 23.03 on, memif's fast transmit path leaves stale flags behind a chained frame. */
#define MEMIF_CHAINS (RTE_VERSION < RTE_VERSION_NUM(23, 3, 0, 0))

#if RTE_VERSION < RTE_VERSION_NUM(23, 3, 0, 0)
#define rte_tel_data_add_dict_uint rte_tel_data_add_dict_u64
#endif
