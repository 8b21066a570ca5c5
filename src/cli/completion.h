/* Completion for bash, from the tables that --help and the parser read. */
#ifndef QM_CLI_COMPLETION_H
#define QM_CLI_COMPLETION_H

#include "cli/cli.h"

void print_bash_completion(const command *const *commands, size_t count);

#endif
