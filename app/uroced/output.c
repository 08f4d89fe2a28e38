/* SPDX-License-Identifier: BSD-3-Clause */
#include "output.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "engine/options.h"

#define PREFIX "uroced: "

/* Children inherit the variable, so it counts only if it names our stream: see systemd.exec(5). */
static bool goes_to_journal(void)
{
	const char *journal = getenv("JOURNAL_STREAM");
	struct stat stream;
	char ours[64];

	if (!journal || fstat(STDERR_FILENO, &stream) < 0)
		return false;
	snprintf(ours, sizeof(ours), "%ju:%ju", (uintmax_t)stream.st_dev, (uintmax_t)stream.st_ino);
	return strcmp(journal, ours) == 0;
}

/* Takes the level off the start of `line`. */
static enum log_level take_level(const char **line)
{
	const char *colon = strstr(*line, ": ");
	enum log_level level;
	char name[16];

	snprintf(name, sizeof(name), "%.*s", colon ? (int)(colon - *line) : 0, *line);
	if (!colon || !log_level_parse(name, &level))
		return LOG_LEVEL_INFO;
	*line = colon + strlen(": ");
	return level;
}

void output_log(const char *line)
{
	static const char *const priorities[] = {
		[LOG_LEVEL_ERROR] = SD_ERR,
		[LOG_LEVEL_WARNING] = SD_WARNING,
		[LOG_LEVEL_INFO] = SD_INFO,
		[LOG_LEVEL_DEBUG] = SD_DEBUG,
	};
	const char *prefix = goes_to_journal() ? priorities[take_level(&line)] : PREFIX;

	options_report(prefix, line);
}

void output_error(const char *text)
{
	options_report(goes_to_journal() ? SD_ERR : PREFIX, text);
}
