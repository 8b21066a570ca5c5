/* Graphs as text: "a = Relu x; b c = Split a; d = Add b 2; out c d". A name that no node makes is
 * a float input. Among the inputs of a node may stand:
 *
 *   2  0:int8  {1,-1}      a constant: a float, a scalar of another type, a list of int64
 *   x[?,3]  x[4]:int64     a value with its shape and type; after `out` too
 *   w~[8,3]                random weights; those of a vector are positive, as a variance is
 *   axis=1  alpha=0.5  pads={1,1}  mode=linear       an attribute */
#ifndef QM_TESTS_SKETCH_H
#define QM_TESTS_SKETCH_H

#include "graph/edit.h"
#include "support/check.h"

/* The caller releases the module. */
qm_module *sketch(const char *text);
/* The same as a model that could be saved. The caller frees it. */
qm_model *sketch_model(const char *text);

qm_value *value_named(const qm_module *module, const char *name);
qm_node *maker_of(const qm_module *module, const char *name);

/* Fails unless the main graph reads as `text`, and all its links agree with each other. */
void expect_sketch(const qm_module *module, const char *text);

#endif
