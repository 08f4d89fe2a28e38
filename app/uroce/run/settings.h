/* SPDX-License-Identifier: BSD-3-Clause */
/* What uroced's options amount to, once its configuration file has been read. */
#pragma once

/*
 * Returns flags that end in NULL and last for good. They are `options` themselves unless those name
 * a regular file that is valid: uroced will say what is wrong with any other.
 */
char **settings_expand(char **options);
