#ifndef QM_OPS_RANDOM_H
#define QM_OPS_RANDOM_H

#include "ops/op.h"

/* Other runtimes draw anew on every run, so such a node must not become a constant of a file. */
static inline bool qm_node_is_random(const qm_node *node)
{
    return strncmp(node->op, "Random", strlen("Random")) == 0;
}

#endif
