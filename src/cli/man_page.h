/* The manual page, in roff, from the tables that --help and the parser read. */
#ifndef QM_CLI_MAN_PAGE_H
#define QM_CLI_MAN_PAGE_H

#include "cli/cli.h"

void print_man_page(const command *const *commands, size_t count);

#endif
