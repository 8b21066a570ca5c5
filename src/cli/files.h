/* The files that a command writes. */
#ifndef QM_CLI_FILES_H
#define QM_CLI_FILES_H

#include <limits.h>

#include "cli/cli.h"

typedef struct {
    char text[2 * PATH_MAX];
} file_path;

/* Refuses, before the work, outputs that cannot be written, that are inputs or each other, or
 * that are named for another format. All that the command reads is open. */
exit_code check_outputs(const cli *c, const char *const *paths, size_t count);

/* Whole or not at all. `first`, unless it is NULL, runs once the text is safely on the disk, and
 * the file takes its name only if that succeeds. */
exit_code write_file(cli *c, const char *path, const char *text, exit_code (*first)(cli *c));

#endif
