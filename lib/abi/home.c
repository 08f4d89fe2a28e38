/* SPDX-License-Identifier: BSD-3-Clause */
#include "abi/home.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

int abi_expand_home(const char *path, char *expanded, size_t size)
{
	const size_t prefix_len = *path == '~' ? strcspn(path, "/") : 0;
	char prefix[NAME_MAX];
	glob_t home = {0};
	int result = 0;

	snprintf(prefix, sizeof(prefix), "%.*s", (int)prefix_len, path);
	if (prefix_len &&
	    (glob(prefix, GLOB_TILDE_CHECK, NULL, &home) != 0 || home.gl_pathv[0][0] != '/'))
		result = -ENOENT;
	else if ((size_t)snprintf(expanded, size, "%s%s", prefix_len ? home.gl_pathv[0] : "",
				  path + prefix_len) >= size)
		result = -ENAMETOOLONG;
	globfree(&home);
	return result;
}
