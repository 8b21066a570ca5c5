/* Rewrites of a float graph that keep its results. Each has a file of its own. */
#ifndef QM_PASSES_PASSES_H
#define QM_PASSES_PASSES_H

#include "graph/module.h"

/* Brings a module as it was read into the form that the engines and the quantizer take: upgraded,
 * bound, folded and fused. It runs the passes below, in their order. */
qm_status qm_simplify(qm_module *module, qm_error *err);

/* Refuses an opset that is not supported, and attributes that a known operator cannot have. */
qm_status qm_check_form(qm_module *module, qm_error *err);
/* Spells the QLinear operators as QDQ, so that the rest of qmill meets one form. */
qm_status qm_expand_qlinear(qm_module *module, qm_error *err);
/* Rewrites older operators for opset 13. It needs no definitions, and leaves unknown nodes alone.
 */
qm_status qm_upgrade_opset(qm_module *module, qm_error *err);
/* Computes what depends on constants only. Unless told to fold `everything`, it leaves what would
 * make a file larger: quantized weights, and big tensors made from small ones. */
qm_status qm_fold_constants(qm_module *module, bool everything, qm_error *err);
/* Gives Pad and Resize operands for every axis in place of `axes`, which ONNX Runtime's optimizer
 * mishandles between quantized layers. It takes and leaves a bound module. */
qm_status qm_spell_out_axes(qm_module *module, qm_error *err);
/* Drops nodes that do nothing, and gives equivalent spellings one form. */
qm_status qm_canonicalize(qm_module *module, qm_error *err);
/* Replaces LayerNorm, RMSNorm, GELU and HardSwish, where they are spelled out, by their standard
 * operators, and raises the opset as far as those need. It takes a bound module. */
qm_status qm_recognize(qm_module *module, qm_error *err);
/* Moves batch norm, and other scaling and shifting by channel, into the weights before it. */
qm_status qm_fold_into_weights(qm_module *module, qm_error *err);

/* Rewrites a module of opset 13 or later for `version`, if that is later still. Bind it afterwards.
 */
qm_status qm_raise_opset(qm_module *module, int64_t version, qm_error *err);

/* Stores equal weights once. It is no part of qm_simplify(): it is for after a stage that gave each
 * user of a shared weight its own copy. */
qm_status qm_merge_weights(qm_module *module, qm_error *err);

#endif
