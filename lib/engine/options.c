/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The flags and the file each give a list of settings. What the flags override is removed from the
 * file's list, and then the two are applied as one.
 *
 * getopt() is of no use here: its state belongs to the program that embeds the engine.
 */
#include "engine/options.h"

#include <errno.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#include "abi/home.h"
#include "abi/message.h"
#include "base/text.h"

#define OF_A_DEVICE (OPTION_STARTS_DEVICE | OPTION_OF_DEVICE)

static int expand_home(struct options *options, const char **value, struct error *error)
{
	static const char memif[] = "memif:";
	const size_t start = strncasecmp(*value, memif, strlen(memif)) == 0 ? strlen(memif) : 0;
	const size_t room = sizeof(options->expanded) - options->expanded_len;
	char *copy = options->expanded + options->expanded_len;
	int result;

	if ((*value)[start] != '~')
		return 0;
	result = room > start ? abi_expand_home(*value + start, copy + start, room - start)
			      : -ENAMETOOLONG;
	if (result)
		return error_set(error, EINVAL, "'%.64s' %s: write the path in full", *value,
				 result == -ENOENT ? "names no home folder" : "is too long");
	memcpy(copy, *value, start);
	options->expanded_len += strlen(copy) + 1;
	*value = copy;
	return 0;
}

static int take_flag(struct options *options, const struct setting *flag, struct settings *flags,
		     struct error *error)
{
	const struct option_row *option = flag->option;

	if (!*flag->value)
		return error_set(error, EINVAL, "--%s needs a value: see uroced --help",
				 option->name);
	if (!(option->traits & OPTION_FLAG_ONLY))
		return settings_add(flags, flag, error);
	if (option->argument) /* --config */
		options->file = flag->value;
	if (option->action > options->action)
		options->action = option->action;
	return 0;
}

/* Takes the flag at `*next`, and moves past it and its value. */
static int read_flag(struct options *options, char *const **next, struct settings *flags,
		     struct error *error)
{
	const char *word = strcmp(**next, "-h") == 0 ? "--help" : **next;
	const size_t dashes = strspn(word, "-");
	const size_t len = strcspn(word, "=");
	struct setting flag = {.option = option_find(word + dashes, len - dashes)};

	++*next;
	if (!dashes)
		return error_set(error, EINVAL,
				 "unexpected argument '%s': arguments for DPDK go after --", word);
	if (dashes != 2 || !flag.option)
		return error_set(error, EINVAL,
				 "unknown option '%.64s': the nearest is --%s; see uroced --help",
				 word, option_nearest(word + dashes, len - dashes, 0)->name);
	if (word[len] && !flag.option->apply && !flag.option->argument)
		return error_set(error, EINVAL, "--%s takes no value", flag.option->name);

	if (word[len])
		flag.value = &word[len + 1];
	else if (flag.option->argument)
		flag.value = **next ? *(*next)++ : "";
	else
		flag.value = "yes";
	return take_flag(options, &flag, flags, error);
}

static int read_flags(struct options *options, char *const *next, struct settings *flags,
		      struct error *error)
{
	struct setting eal = {.option = option_find("eal", strlen("eal"))};
	int result = 0;

	while (!result && *next && strcmp(*next, "--") != 0)
		result = read_flag(options, &next, flags, error);
	while (!result && *next && (eal.value = *++next))
		result = settings_add(flags, &eal, error);
	return result;
}

static unsigned int count_with(const struct settings *settings, enum option_trait trait)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < settings->count; i++)
		count += (settings->list[i].option->traits & trait) != 0;
	return count;
}

static bool is_overridden(const struct option_row *option, const struct settings *flags)
{
	for (unsigned int i = 0; i < flags->count; i++) {
		if (flags->list[i].option == option)
			return true;
	}
	return (option->traits & OF_A_DEVICE) && count_with(flags, OPTION_STARTS_DEVICE);
}

static int merge(struct options *options, const struct settings *flags, struct error *error)
{
	struct settings *settings = &options->settings;
	unsigned int kept = 0;
	int result = 0;

	for (unsigned int i = 0; i < settings->count; i++) {
		if (!is_overridden(settings->list[i].option, flags))
			settings->list[kept++] = settings->list[i];
	}
	settings->count = kept;
	if (count_with(settings, OPTION_STARTS_DEVICE) > 1 && count_with(flags, OPTION_OF_DEVICE))
		return error_set(
			error, EINVAL,
			"%s has several ports, so a device's flags need a --port before them",
			options->file);
	for (unsigned int i = 0; !result && i < flags->count; i++)
		result = settings_add(settings, &flags->list[i], error);
	return result;
}

static int apply(struct options *options, struct error *error)
{
	for (unsigned int i = 0; i < options->settings.count; i++) {
		struct setting *setting = &options->settings.list[i];
		int result = 0;

		if (setting->option->traits & OPTION_PATH)
			result = expand_home(options, &setting->value, error);
		if (!result)
			result = setting->option->apply(&options->engine, setting, error);
		if (result) {
			config_file_locate(error, options->file, setting->line);
			return result;
		}
	}
	return 0;
}

static int fill_defaults(struct options *options, struct error *error)
{
	struct engine_config *config = &options->engine;

	for (unsigned int i = 0; i < config->device_count; i++) {
		struct device_config *device = &config->devices[i];

		snprintf(options->default_names[i], ABI_NAME_MAX, "uroce%u", i);
		if (!device->name)
			device->name = options->default_names[i];
		if (!device->port.spec)
			device->port.spec = "loop";
	}
	if (config->socket_path)
		return 0;
	if (abi_default_socket(&options->default_socket))
		return error_set(
			error, ENAMETOOLONG,
			"the default socket's path is too long, or its ~ names no home folder: choose one with --socket");
	config->socket_path = options->default_socket.sun_path;
	return 0;
}

int options_parse(struct options *options, char *const *words, const char *default_file,
		  struct error *error)
{
	struct settings flags = {0};
	int result;

	*options = (struct options){.engine.device_count = 1};
	result = read_flags(options, words, &flags, error);
	if (result || options->action > ACTION_CHECK)
		return result;

	if (!options->file && default_file && (access(default_file, F_OK) == 0 || errno != ENOENT))
		options->file = default_file;
	if (options->file)
		result = expand_home(options, &options->file, error);
	if (options->file && !result)
		result = config_file_read(options->file, options->text, &options->settings, error);
	if (!result)
		result = merge(options, &flags, error);
	if (!result)
		result = apply(options, error);
	return result ? result : fill_defaults(options, error);
}

int options_check_device(struct options *options, unsigned int index, struct error *error)
{
	const int result = engine_check_device(&options->engine, index, error);
	unsigned int port = 0;

	for (unsigned int i = 0; result && i < options->settings.count; i++) {
		const struct setting *setting = &options->settings.list[i];

		if ((setting->option->traits & OPTION_STARTS_DEVICE) && port++ == index)
			config_file_locate(error, options->file, setting->line);
	}
	return result;
}

int options_check(struct options *options, struct error *error)
{
	int result = 0;

	for (unsigned int i = 0; !result && i < options->engine.device_count; i++)
		result = options_check_device(options, i, error);
	return result;
}

void options_report(const char *prefix, const char *line)
{
	char plain[1024];

	snprintf(plain, sizeof(plain), "%s", line);
	abi_make_printable(plain);
	fprintf(stderr, "%s%s\n", prefix, plain);
}
