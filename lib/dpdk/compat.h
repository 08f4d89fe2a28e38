/* SPDX-License-Identifier: BSD-3-Clause */
/* All that differs between the versions of DPDK that we build with. */
#pragma once

#include <rte_version.h>

#if RTE_VERSION < RTE_VERSION_NUM(23, 3, 0, 0)
#define rte_tel_data_add_dict_uint rte_tel_data_add_dict_u64
#endif
