/* Opening what the flags name. Each function leaves its result in the cli. */
#ifndef QM_CLI_INPUTS_H
#define QM_CLI_INPUTS_H

#include "cli/cli.h"

/* Loads operand `index`, and applies --shape and --state. */
exit_code open_model(cli *c, size_t index);
/* Opens the samples that `flag` names for the first model, with the preprocessing flags. */
exit_code open_data(cli *c, flag_id flag);
exit_code open_samples(cli *c, flag_id flag, qm_data **out);
/* A session on the first model, by --engine, --isa, --threads and --profile. */
exit_code open_session(cli *c);
/* Reads --target and the flags that steer the quantizer. */
exit_code read_quantize_options(cli *c, qm_quantize_options *options);

#endif
