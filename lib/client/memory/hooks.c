/* SPDX-License-Identifier: BSD-3-Clause */
#include "client/memory/hooks.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/lib-names.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/memory/maps.h"
#include "client/memory/patch.h"
#include "client/memory/watch.h"

/* Newer than some C libraries. */
#define ADVICE_DONTNEED_LOCKED 24
#define ADVICE_GUARD_INSTALL 102

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): sbrk() reads it. */
extern void *__curbrk;

static pthread_mutex_t install_lock = PTHREAD_MUTEX_INITIALIZER;

/* libibverbs and liburoce each have a copy of this file. The later one calls the earlier. */
static long (*earlier_hook)(long number, ...);

static long pass_on(long number, const long args[6])
{
	if (earlier_hook)
		return earlier_hook(number, args[0], args[1], args[2], args[3], args[4], args[5]);
	return patch_raw_syscall(number, args);
}

static uintptr_t page_up(uintptr_t address)
{
	const uintptr_t page = (uintptr_t)getpagesize();

	return (address + page - 1) & -page;
}

/* Empty if the kernel will refuse the range. */
static struct watch_change pages(uintptr_t start, size_t len, enum abi_hole_kind kind)
{
	const uintptr_t end = start == page_up(start) ? page_up(start + len) : start;

	return (struct watch_change){.hole = {start, end, kind}};
}

static struct watch_change unmapped(uintptr_t start, size_t len)
{
	return pages(start, len, ABI_HOLE_UNMAPPED);
}

static long call_changing(long number, const long args[6], struct watch_change change)
{
	long result;

	watch_before(&change);
	result = pass_on(number, args);
	if (result != -1)
		watch_after(&change);
	return result;
}

static enum abi_hole_kind kind_of_protection(int protection)
{
	if (protection & PROT_WRITE)
		return ABI_HOLE_NONE;
	return protection & PROT_READ ? ABI_HOLE_READ_ONLY : ABI_HOLE_NO_ACCESS;
}

static long watch_madvise(const long args[6])
{
	const int advice = (int)args[2];
	struct watch_change change = unmapped(args[0], args[1]);

	change.spares_shared =
		advice == MADV_DONTNEED || advice == ADVICE_DONTNEED_LOCKED || advice == MADV_FREE;
	if (change.spares_shared || advice == MADV_REMOVE || advice == ADVICE_GUARD_INSTALL)
		return call_changing(SYS_madvise, args, change);
	return pass_on(SYS_madvise, args);
}

/* The pages of a mapping that grows where it is stay registered, so that is tried first. */
static long watch_mremap(const long args[6])
{
	const uintptr_t start = args[0];
	const size_t old_len = page_up(args[1]), new_len = page_up(args[2]);
	const int flags = (int)args[3];
	const int saved_errno = errno;

	if (!flags || flags == MREMAP_MAYMOVE) {
		const long in_place[6] = {args[0], args[1], args[2]};
		const size_t cut = new_len && new_len < old_len ? old_len - new_len : 0;
		const long result =
			call_changing(SYS_mremap, in_place, unmapped(start + new_len, cut));

		if (result != -1 || errno != ENOMEM || !flags)
			return result;
		errno = saved_errno;
	}
	if (flags & MREMAP_FIXED) {
		const struct watch_change target = unmapped(args[4], new_len);

		watch_before(&target);
	}
	return call_changing(SYS_mremap, args, unmapped(start, old_len));
}

static long watch_brk(const long args[6])
{
	const uintptr_t wanted = page_up(args[0]);
	const uintptr_t current = wanted ? page_up(pass_on(SYS_brk, (const long[6]){0})) : 0;

	return call_changing(SYS_brk, args,
			     unmapped(wanted, wanted < current ? current - wanted : 0));
}

static long watch_shmat(const long args[6])
{
	const uintptr_t start = args[2] & SHM_RND ? args[1] & -(long)SHMLBA : args[1];
	struct shmid_ds segment;

	if (!(args[2] & SHM_REMAP) || shmctl((int)args[0], IPC_STAT, &segment) < 0)
		return pass_on(SYS_shmat, args);
	return call_changing(SYS_shmat, args, unmapped(start, segment.shm_segsz));
}

/* The segment may be in several pieces by now, each at its offset from where it was attached. */
static long watch_shmdt(const long args[6])
{
	struct maps maps;
	struct vma vma;

	if (maps_open(&maps) == 0) {
		while (maps_next(&maps, &vma)) {
			const struct watch_change piece = unmapped(vma.start, vma.end - vma.start);

			if (vma.start - vma.offset == (uintptr_t)args[0] &&
			    strncmp(vma.path, "/SYSV", strlen("/SYSV")) == 0)
				watch_before(&piece);
		}
		maps_close(&maps);
	}
	return pass_on(SYS_shmdt, args);
}

static long dispatch(long number, const long args[6])
{
	switch (watch_is_idle() ? -1 : number) {
	case SYS_mmap:
		if ((args[3] & (MAP_FIXED | MAP_FIXED_NOREPLACE)) != MAP_FIXED)
			return pass_on(number, args);
		/* fall through */
	case SYS_munmap:
		return call_changing(number, args, unmapped(args[0], args[1]));
	case SYS_mprotect:
	case SYS_pkey_mprotect:
		return call_changing(number, args,
				     pages(args[0], args[1], kind_of_protection((int)args[2])));
	case SYS_madvise:
		return watch_madvise(args);
	case SYS_mremap:
		return watch_mremap(args);
	case SYS_brk:
		return watch_brk(args);
	case SYS_shmat:
		return watch_shmat(args);
	case SYS_shmdt:
		return watch_shmdt(args);
	default:
		return pass_on(number, args);
	}
}

/* Like the original, it reads six arguments however many were given. */
__attribute__((no_sanitize_address)) static long hook_syscall(long number, ...)
{
	long args[6];
	va_list list;

	va_start(list, number);
	for (int i = 0; i < 6; i++)
		args[i] = va_arg(list, long);
	va_end(list);
	return dispatch(number, args);
}

static long hook_mmap(void *start, size_t len, int protection, int flags, int fd, off_t offset)
{
	return syscall(SYS_mmap, start, len, (long)protection, (long)flags, (long)fd, offset);
}

static int hook_munmap(void *start, size_t len)
{
	return (int)syscall(SYS_munmap, start, len);
}

static long hook_mremap(void *start, size_t old_len, size_t new_len, int flags, void *target)
{
	return syscall(SYS_mremap, start, old_len, new_len, (long)flags,
		       flags & ~MREMAP_MAYMOVE ? target : NULL);
}

static int hook_mprotect(void *start, size_t len, int protection)
{
	return (int)syscall(SYS_mprotect, start, len, (long)protection);
}

static int hook_pkey_mprotect(void *start, size_t len, int protection, int key)
{
	return (int)syscall(key == -1 ? SYS_mprotect : SYS_pkey_mprotect, start, len,
			    (long)protection, (long)key);
}

static int hook_madvise(void *start, size_t len, int advice)
{
	return (int)syscall(SYS_madvise, start, len, (long)advice);
}

static long hook_shmat(int id, const void *start, int flags)
{
	return syscall(SYS_shmat, (long)id, start, (long)flags);
}

static int hook_shmdt(const void *start)
{
	return (int)syscall(SYS_shmdt, start);
}

static void *move_break(void *end)
{
	return (void *)syscall(SYS_brk, end);
}

static int hook_brk(void *end)
{
	__curbrk = move_break(end);
	if (__curbrk >= end)
		return 0;
	errno = ENOMEM;
	return -1;
}

static struct hook {
	const char *name;
	void *replacement;
	void *function;
} hooks[] = {
	{.name = "mmap", .replacement = hook_mmap},
	{.name = "munmap", .replacement = hook_munmap},
	{.name = "mremap", .replacement = hook_mremap},
	{.name = "mprotect", .replacement = hook_mprotect},
	{.name = "pkey_mprotect", .replacement = hook_pkey_mprotect},
	{.name = "madvise", .replacement = hook_madvise},
	{.name = "shmat", .replacement = hook_shmat},
	{.name = "shmdt", .replacement = hook_shmdt},
	{.name = "brk", .replacement = hook_brk},
	{0},
};

/* In the library itself, since a sanitizer or an allocator may have a function of the same name. */
static void *find_function(const char *library, const char *name)
{
	void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
	void *function = handle ? dlsym(handle, name) : NULL;

	dlerror();
	return function;
}

/* A forked child that finds the lock taken has its parent's hooks. */
static void install_missing(void *function, void *replacement)
{
	if (!function || patch_is_present(function) || pthread_mutex_trylock(&install_lock) != 0)
		return;
	patch_apply(function, replacement);
	pthread_mutex_unlock(&install_lock);
}

static void install_first(void)
{
	void *function = find_function(LIBC_SO, "syscall");

	if (!function)
		return;
	earlier_hook = patch_target(function);
	patch_apply(function, hook_syscall);
	if (!patch_target(function))
		return;
	for (struct hook *hook = hooks; hook->name; hook++) {
		hook->function = find_function(LIBC_SO, hook->name);
		install_missing(hook->function, hook->replacement);
	}
}

void memory_hooks_install(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, install_first);
	for (const struct hook *hook = hooks; hook->name; hook++)
		install_missing(hook->function, hook->replacement);
}

void memory_hooks_install_in_ucx(void)
{
	install_missing(find_function("libucm.so.0", "ucm_brk_syscall"), move_break);
}
