#ifndef QM_OPS_RANDOM_H
#define QM_OPS_RANDOM_H

#include "ops/op.h"

/* Whether it, or a node of its subgraphs, draws numbers. Other runtimes draw anew on every run, so
 * its result must not become a constant of a file. */
bool qm_node_is_random(const qm_node *node);

#endif
