/* Results go to standard output; errors and progress go to standard error. Names come from users'
 * files, so they reach a terminal or JSON only through these functions. */
#ifndef QM_CLI_OUTPUT_H
#define QM_CLI_OUTPUT_H

#include <jansson.h>
#include <stdio.h>

#include "cli/cli.h"

/* One line on standard error. */
__attribute__((format(printf, 1, 2))) void complain(const char *format, ...);
/* Shows c->err if `status` is a failure. */
exit_code outcome(cli *c, qm_status status);

/* Prints text with its control characters replaced, padded to at least `width`. */
void print_text(const char *text, int width);
/* The width for a column of which `text` is the next entry, up to a limit. */
int widen_column(int width, const char *text);
void print_bytes(size_t bytes);
void print_outputs_sqnr(const qm_comparison *comparison);
void warn_of_shape_mismatches(const qm_comparison *comparison);

json_t *json_text(const char *text);
/* null for a NaN or an infinity, which JSON cannot hold. */
json_t *json_figure(double number);
json_t *json_tensors(const qm_tensor_report *const *tensors, size_t count);
/* Appends and yields the array, or frees it and yields NULL, so that a failure is not lost. */
json_t *json_extend(json_t *array, json_t *item);
/* Prints and frees the value. */
exit_code print_json(json_t *value);

/* Picks out the layers with the most error of their own, worst first, and returns how many. */
size_t find_worst_layers(const qm_comparison *comparison, const qm_layer_report **worst,
                         size_t most);
const char *layer_title(const qm_layer_report *layer);

/* A bar, if standard error is a terminal. */
qm_progress show_progress(cli *c);

double seconds_now(void);

#endif
