#include "ops/families.h"

#define LIST_FAMILY(name) qm_##name##_ops,

static const qm_op *const families[] = {QM_FAMILIES(LIST_FAMILY)};

const qm_op *qm_op_find(const char *name)
{
    for (size_t i = 0; i < QM_COUNT(families); i++)
        for (const qm_op *op = families[i]; op->name; op++)
            if (op->name[0] == name[0] && qm_same(op->name, name))
                return op;
    return NULL;
}

void qm_op_suggest(qm_suggestion *suggestion)
{
    for (size_t i = 0; i < QM_COUNT(families); i++)
        for (const qm_op *op = families[i]; op->name; op++)
            qm_suggestion_offer(suggestion, op->name);
}
