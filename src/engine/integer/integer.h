/* From QDQ, which describes integer arithmetic in floats, to operators that do it in integers. The
 * stages run in this order, each on a bound module. */
#ifndef QM_ENGINE_INTEGER_INTEGER_H
#define QM_ENGINE_INTEGER_INTEGER_H

#include "engine/integer/conversion.h"

/* Widens 4-bit codes, and moves a fused MaxPool past its QuantizeLinear. */
qm_status qm_restate_conversions(qm_module *module, qm_error *err);
/* Moves what activations have by channel, scales and batch norms, into the scales of weights. */
qm_status qm_weigh_channels(qm_module *module, qm_error *err);
/* Turns int8 activations into uint8, which is what the kernels take. It is exact. The names
 * of the new tensors end in the suffix. */
#define QM_UNSIGNED_SUFFIX "_codes"
qm_status qm_make_codes_unsigned(qm_module *module, qm_error *err);
/* Turns a Sub of two activations into an Add, where that is done in integers. */
qm_status qm_add_opposites(qm_module *module, qm_error *err);
/* Lets codes pass through the operators that only move elements, or interpolate between them. */
qm_status qm_move_codes(qm_module *module, qm_error *err);
qm_status qm_group_integer_operators(qm_module *module, qm_error *err);
/* Merges tables and clamps of codes into each other, and into the operator before. It is exact. */
qm_status qm_merge_tables(qm_module *module, qm_error *err);

/* Replaces a QuantizeLinear, and the elementwise operators before it, by a table, if they depend on
 * one tensor of codes and on scalars only. */
qm_rewrite_fn qm_tabulate;

#endif
