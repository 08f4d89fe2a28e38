/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A shared AddressSanitizer runtime refuses to start behind a preloaded library, in case that hides
 * its malloc(). Ours hide nothing from it. `uroce run` says so in ASAN_OPTIONS, and this says it
 * again for the scripts that replace that variable.
 */
const char *asan_default_options(void) __asm__("__asan_default_options");

const char *asan_default_options(void)
{
	return "verify_asan_link_order=0";
}
