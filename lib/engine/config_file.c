/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/config_file.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define NO_BREAK_SPACE "\xc2\xa0" /* comes with text that is copied from a web page */
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define PATH_SHOWN 120 /* a longer one would crowd out the error */

void config_file_locate(struct error *error, const char *path, unsigned int line)
{
	const struct error cause = *error;
	const size_t len = line ? strlen(path) : 0;

	if (len > PATH_SHOWN)
		error_set(error, 0, "...%s:%u: %s", &path[len - PATH_SHOWN], line, cause.text);
	else if (line)
		error_set(error, 0, "%s:%u: %s", path, line, cause.text);
}

static bool starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

static size_t blank_len(const char *text)
{
	if (starts_with(text, NO_BREAK_SPACE))
		return strlen(NO_BREAK_SPACE);
	return *text == ' ' || *text == '\t';
}

static char *skip_blanks(char *text)
{
	while (blank_len(text))
		text += blank_len(text);
	return text;
}

/* Up to a blank, one of `stops`, or the end. */
static size_t word_len(const char *text, const char *stops)
{
	size_t len = 0;

	while (!strchr(stops, text[len]) && !blank_len(&text[len]))
		len++;
	return len;
}

static bool is_end(const char *text)
{
	return *text == '\0' || *text == '#' || *text == ';';
}

/* The end of a value with no quotes: of its first word, or of the last before any comment. */
static char *find_end(char *text, bool spaced)
{
	char *end = text + word_len(text, "");

	while (spaced && end[-1] != ';' && !is_end(skip_blanks(end))) {
		end = skip_blanks(end);
		end += word_len(end, "");
	}
	/* As in `mtu = 1500; why`. */
	return end[-1] == ';' && !is_end(skip_blanks(end)) ? end - 1 : end;
}

/* Terminates the value in place. Anything after it but a comment is an error. */
static int cut_value(char *text, struct setting *setting, struct error *error)
{
	const bool quoted = *text == '"' || *text == '\'';
	char *end = quoted ? strchr(text + 1, *text)
			   : find_end(text, setting->option->traits & OPTION_SPACED);
	const char *rest;

	if (starts_with(text, u8"\u201c") || starts_with(text, u8"\u2018"))
		return error_set(error, EINVAL, "the quotes are curly: use \" or '");
	if (!end)
		return error_set(error, EINVAL, "the closing %c is missing", *text);
	rest = skip_blanks(end + quoted);
	/* A ; also parts the rules of `impair`, and one of those must not pass for a comment. */
	if (!is_end(rest) || (*rest == ';' && !quoted && strchr(rest, '=') &&
			      memchr(text, '=', (size_t)(end - text))))
		return error_set(
			error, EINVAL,
			"'%.40s' follows the value: quote a value that has spaces, and start a comment with #",
			rest);
	*end = '\0';
	setting->value = text + quoted;
	return 0;
}

/* Returns NULL, with `error` set, if the first `len` bytes are no key. */
static const struct option_row *find_key(const char *text, size_t len, struct error *error)
{
	const struct option_row *option = option_find(text, len);

	if (option && !(option->traits & OPTION_FLAG_ONLY))
		return option;
	if (option)
		error_set(error, EINVAL, "--%s is for the command line only", option->name);
	else if (len == 0 || *text == '[')
		error_set(error, EINVAL, "expected `key = value`, not '%.64s'", text);
	else
		error_set(error, EINVAL, "unknown key '%.*s': the nearest is '%s'",
			  len < 64 ? (int)len : 64, text,
			  option_nearest(text, len, OPTION_FLAG_ONLY)->name);
	return NULL;
}

/* `text` is what follows the key. */
static int parse_value(char *text, struct setting *setting, struct error *error)
{
	const struct option_row *option = setting->option;
	char *rest = skip_blanks(text);
	/* In `ip ::1/128` the colon is the value's. */
	const bool separated =
		*rest == '=' || (*rest == ':' && (rest == text || blank_len(rest + 1)));
	int result = 0;

	setting->value = option->argument || separated ? "" : "yes";
	if (separated)
		rest = skip_blanks(rest + 1);
	if (!is_end(rest))
		result = cut_value(rest, setting, error);
	if (!result && !*setting->value)
		return error_set(error, EINVAL, "%s needs a value: give one, or remove the line",
				 option->name);
	return result;
}

/* Refuses a key that would undo an earlier line, and a port that comes after its own keys. */
static int check_order(const struct settings *earlier, const struct option_row *option,
		       struct error *error)
{
	const struct setting *portless = NULL;

	for (unsigned int i = earlier->count; i-- > 0;) {
		const struct setting *other = &earlier->list[i];

		if ((other->option->traits & OPTION_STARTS_DEVICE) &&
		    (option->traits & (OPTION_STARTS_DEVICE | OPTION_OF_DEVICE)))
			return 0;
		if (other->option == option && !(option->traits & OPTION_REPEATS))
			return error_set(error, EINVAL, "%s is set on line %u already: remove one",
					 option->name, other->line);
		if (other->option->traits & OPTION_OF_DEVICE)
			portless = other;
	}
	if (portless && (option->traits & OPTION_STARTS_DEVICE))
		return error_set(error, EINVAL,
				 "a port comes before its keys: move it above the %s on line %u",
				 portless->option->name, portless->line);
	return 0;
}

static int parse_line(char *text, unsigned int line, struct settings *settings, struct error *error)
{
	struct setting setting = {.line = line};
	size_t key_len;
	int result;

	if (strlen(text) > CONFIG_LINE_MAX)
		return error_set(error, EINVAL, "the line is longer than %d bytes",
				 CONFIG_LINE_MAX);
	/* A BOM may start any line, since people concatenate files. */
	if (starts_with(text, BYTE_ORDER_MARK))
		text += strlen(BYTE_ORDER_MARK);
	text = skip_blanks(text);
	if (is_end(text))
		return 0;

	key_len = word_len(text, "=:#;");
	setting.option = find_key(text, key_len, error);
	if (!setting.option)
		return -EINVAL;
	result = parse_value(text + key_len, &setting, error);
	if (!result)
		result = check_order(settings, setting.option, error);
	return result ? result : settings_add(settings, &setting, error);
}

/* Returns the file's length, or a negative errno. */
static int load(const char *path, char text[CONFIG_FILE_MAX + 1], struct error *error)
{
	FILE *file = fopen(path, "re");
	const size_t len = file ? fread(text, 1, CONFIG_FILE_MAX + 1, file) : 0;
	const int code = !file || ferror(file) ? errno : 0;

	if (file)
		fclose(file);
	if (code)
		return error_set(error, code, "can't read the configuration file %s: %s", path,
				 strerror(code));
	if (len > CONFIG_FILE_MAX)
		return error_set(error, EFBIG, "the configuration file %s is larger than %d KiB",
				 path, CONFIG_FILE_MAX / 1024);
	text[len] = '\0';
	return (int)len;
}

int config_file_read(const char *path, char text[CONFIG_FILE_MAX + 1], struct settings *settings,
		     struct error *error)
{
	const int len = load(path, text, error);
	unsigned int line = 0;
	int result = 0;

	if (len < 0)
		return len;
	for (char *next = text; !result && next < text + len;) {
		char *start = next;
		char *end = start + strcspn(start, "\r\n");

		line++;
		next = end + (starts_with(end, "\r\n") ? 2 : 1);
		if (*end == '\0' && end < text + len) {
			result = error_set(error, EINVAL,
					   "there is a NUL byte: save the file as UTF-8 text");
		} else {
			*end = '\0';
			result = parse_line(start, line, settings, error);
		}
	}
	if (result)
		config_file_locate(error, path, line);
	return result;
}
