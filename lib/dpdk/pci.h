/* SPDX-License-Identifier: BSD-3-Clause */
/* What sysfs says about the PCI device in an argument of the form "ADDRESS[,KEY=VALUE]...". */
#pragma once

#include <stdbool.h>

#include <rte_pci.h>

#include "base/error.h"

/* Writes the address in full. Returns false if there is none. */
bool pci_full_name(const char *argument, char name[PCI_PRI_STR_SIZE]);

/* Returns 0 if DPDK can drive it for RoCE, -EBUSY if the kernel does, or another negative errno. */
int pci_check_device(const char *argument, struct error *error);

/* Returns -1 if it is in no IOMMU group. */
int pci_iommu_group(const char *argument);

/* Whether its kernel driver keeps an interface on it, and lends DPDK only the flows it asks for. */
bool pci_is_bifurcated(const char *argument);

/* Whether its kernel driver can give each queue an interrupt, and how many it has set up. */
bool pci_may_interrupt(const char *argument);
unsigned int pci_count_vectors(const char *argument);
