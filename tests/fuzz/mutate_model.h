/* Random changes to a model that leave it a file that can be read, so that they reach the passes,
 * the operators and the engines. */
#ifndef QM_TESTS_MUTATE_MODEL_H
#define QM_TESTS_MUTATE_MODEL_H

#include "graph/module.h"
#include "support/check.h"

static inline bool one_in(rng *source, int64_t count)
{
    return random_int(source, 1, count) == 1;
}

/* Both are edits in the sense of graph/edit.h. */
void mutate_model(qm_module *module, rng *source);
/* Appends the donor's nodes. The module borrows from the donor afterwards. */
void graft_model(qm_module *module, const qm_module *donor, rng *source);

#endif
