/* SPDX-License-Identifier: BSD-3-Clause */
/* What sysfs says about the PCI device in an argument of the form "ADDRESS[,KEY=VALUE]...". */
#pragma once

#include <stdbool.h>

#include <rte_pci.h>

#include "base/error.h"

/* Writes the address in full. Returns false if there is none. */
bool pci_full_name(const char *argument, char name[PCI_PRI_STR_SIZE]);

/* Returns 0 if DPDK can drive it, -EBUSY if the kernel does, or another negative errno. */
int pci_check_device(const char *argument, struct error *error);

/* Returns -1 if it is in no IOMMU group. */
int pci_iommu_group(const char *argument);
