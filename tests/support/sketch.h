/* Graphs as text: "a = Relu x; b c = Split a; d = Add b 2; out c d".
 *
 * A number is a float constant, and a name that no node makes is a float input. */
#ifndef QM_TESTS_SKETCH_H
#define QM_TESTS_SKETCH_H

#include "graph/edit.h"
#include "support/check.h"

/* The caller releases the module. */
qm_module *sketch(const char *text);

qm_value *value_named(const qm_module *module, const char *name);
qm_node *maker_of(const qm_module *module, const char *name);

/* Fails unless the main graph reads as `text`, and all its links agree with each other. */
void expect_sketch(const qm_module *module, const char *text);

#endif
