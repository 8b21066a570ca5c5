/* The few ways in which a graph changes. They keep producers, uses and names consistent.
 *
 * An edit that finds no memory marks the module and returns NULL, and every edit accepts NULL for
 * a node or a value. So a run of edits needs one check at its end: qm_module_status().
 * Strings passed in must live as long as the module, unless they are only a stem or a suffix. */
#ifndef QM_GRAPH_EDIT_H
#define QM_GRAPH_EDIT_H

#include "graph/module.h"

/* A value with exactly this name, of unknown type and rank. */
qm_value *qm_graph_declare_value(qm_graph *graph, const char *name);
/* The same, named stem + suffix, with a number added if the module has that name already. */
qm_value *qm_graph_add_value(qm_graph *graph, const char *stem, const char *suffix);
/* A constant with a copy of the tensor's data, or with zeros to fill in if it has none. */
qm_value *qm_graph_add_constant(qm_graph *graph, const char *stem, const char *suffix,
                                const qm_tensor *tensor);
qm_value *qm_graph_add_scalar(qm_graph *graph, const char *stem, const char *suffix, qm_dtype dtype,
                              double number);
void qm_graph_add_input(qm_graph *graph, qm_value *value);
void qm_graph_add_output(qm_graph *graph, qm_value *value);

/* A node with nothing connected, before `before` or, for NULL, at the end. */
qm_node *qm_graph_insert_node(qm_graph *graph, qm_node *before, const char *op,
                              size_t output_count);
/* A node with one output, which it takes over from any other producer. */
qm_node *qm_graph_add_node(qm_graph *graph, qm_node *before, const char *op,
                           qm_value *const *inputs, size_t input_count, qm_value *output);
/* Spells out `inputs` and `input_count`: QM_INPUTS(x, scale). */
#define QM_INPUTS(...) (qm_value *[]){__VA_ARGS__}, QM_COUNT(((qm_value *[]){__VA_ARGS__}))

/* Adds inputs up to `index` if needed; that is not allowed once the node has captures. */
void qm_node_set_input(qm_node *node, size_t index, qm_value *value);
/* Replaces all inputs. */
void qm_node_set_inputs(qm_node *node, qm_value *const *inputs, size_t count);
void qm_node_add_capture(qm_node *node, qm_value *value);
/* Takes `value` over from any other producer. What was in that place loses its producer. */
void qm_node_set_output(qm_node *node, size_t index, qm_value *value);
void qm_node_move(qm_node *node, qm_node *before);
/* Its outputs stay, without a producer. */
void qm_node_remove(qm_node *node);

/* Adds a suffix to the name, as qm_graph_add_value() would. Its producer keeps its label. */
void qm_value_rename(qm_value *value, const char *suffix);
/* Points every node that reads `value` at `other`. A graph output stays what it is. */
void qm_value_replace_uses(qm_value *value, qm_value *other);
/* The data of a constant operand, to change in place. It is copied first if anything shares it. */
void *qm_node_edit_constant(qm_node *node, size_t index);

/* Removes the nodes and values that no output depends on. */
void qm_graph_sweep(qm_graph *graph);

#endif
