/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

void help_print(void);
