/* The budget of `quantize`: its flags, its recipe and its report. */
#ifndef QM_CLI_BUDGET_H
#define QM_CLI_BUDGET_H

#include "cli/files.h"
#include "cli/output.h"

#define BUDGET_FLAGS                                                                               \
    (FLAG(MIN_SQNR) | FLAG(MAX_DROP) | FLAG(MAX_BYTES) | FLAG(LABELS) | FLAG(VALIDATION))

bool has_budget(const cli *c);
exit_code read_budget(const cli *c, qm_quantize_options *options);
/* The model is open. */
exit_code open_validation(cli *c, qm_quantize_options *options);

/* Where the budget's recipe goes: beside the file of -o. */
file_path recipe_path(const cli *c);
void print_budget(const cli *c, const qm_budget_report *budget);
json_t *json_budget(const cli *c, const qm_budget_report *budget);
/* Says how close it came. */
exit_code budget_missed(const cli *c, const qm_budget_report *budget);

#endif
