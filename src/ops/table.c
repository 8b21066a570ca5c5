#include "ops/families.h"

#define LIST_FAMILY(name) qm_##name##_ops,

static const qm_op *const families[] = {QM_FAMILIES(LIST_FAMILY)};

static const qm_op *find_row(const char *name)
{
    for (size_t i = 0; i < QM_COUNT(families); i++)
        for (const qm_op *op = families[i]; op->name; op++)
            if (op->name[0] == name[0] && qm_same(op->name, name))
                return op;
    return NULL;
}

const qm_op *qm_op_find(const char *name)
{
    const qm_op *op = find_row(name);
    return op && op->run ? op : NULL;
}

bool qm_op_exists(const char *name)
{
    return find_row(name) != NULL;
}

void qm_op_suggest(qm_suggestion *suggestion)
{
    for (size_t i = 0; i < QM_COUNT(families); i++)
        for (const qm_op *op = families[i]; op->name; op++)
            qm_suggestion_offer(suggestion, op->name);
}
