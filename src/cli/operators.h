/* `inspect --ops`. */
#ifndef QM_CLI_OPERATORS_H
#define QM_CLI_OPERATORS_H

#include "cli/cli.h"

/* Prints the operators that any of the operands needs, sorted, on one line. */
exit_code print_operators(cli *c);

#endif
