/* SPDX-License-Identifier: BSD-3-Clause */
/* What sysfs says about the device of a pci port. */
#pragma once

/* The IOMMU group of the device in "ADDRESS[,KEY=VALUE]...", or -1 if it is in none. */
int pci_iommu_group(const char *argument);
