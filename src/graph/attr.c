#include "graph/attr.h"

#include "graph/module.h"

const qm_attr *qm_attr_find(const qm_node *node, const char *name)
{
    const qm_attr *attr = node->attrs;
    while (attr && !qm_same(attr->name, name))
        attr = attr->next;
    return attr;
}

bool qm_has_subgraph(const qm_node *node)
{
    const qm_attr *attr = node->attrs;
    while (attr && !attr->graph)
        attr = attr->next;
    return attr != NULL;
}

int64_t qm_attr_int(const qm_node *node, const char *name, int64_t fallback)
{
    const qm_attr *attr = qm_attr_find(node, name);
    return attr && attr->type == QM_ATTR_INT ? attr->ints[0] : fallback;
}

float qm_attr_float(const qm_node *node, const char *name, float fallback)
{
    const qm_attr *attr = qm_attr_find(node, name);
    return attr && attr->type == QM_ATTR_FLOAT ? attr->floats[0] : fallback;
}

const char *qm_attr_string(const qm_node *node, const char *name, const char *fallback)
{
    const qm_attr *attr = qm_attr_find(node, name);
    return attr && attr->type == QM_ATTR_STRING ? attr->strings[0] : fallback;
}

qm_ints qm_attr_ints(const qm_node *node, const char *name)
{
    const qm_attr *attr = qm_attr_find(node, name);
    return attr && attr->type == QM_ATTR_INTS ? (qm_ints){attr->ints, attr->count} : (qm_ints){0};
}

/* The link that leads to the attribute, or the one at the end of the list. */
static qm_attr **find_link(qm_node *node, const char *name)
{
    qm_attr **link = &node->attrs;
    while (*link && !qm_same((*link)->name, name))
        link = &(*link)->next;
    return link;
}

static void *keep(qm_node *node, const void *items, size_t count, size_t size)
{
    void *copy = node ? qm_module_alloc(node->graph->module, count, size) : NULL;
    return copy && count ? memcpy(copy, items, count * size) : copy;
}

void qm_attr_set(qm_node *node, const qm_attr *attr)
{
    qm_attr *copy = keep(node, attr, 1, sizeof *attr);
    if (!copy)
        return;
    qm_attr **link = find_link(node, attr->name);
    copy->next = *link ? (*link)->next : NULL;
    *link = copy;
}

void qm_attr_set_int(qm_node *node, const char *name, int64_t value)
{
    qm_attr_set(node,
                &(qm_attr){name, QM_ATTR_INT, 1, .ints = keep(node, &value, 1, sizeof value)});
}

void qm_attr_set_float(qm_node *node, const char *name, float value)
{
    qm_attr_set(node,
                &(qm_attr){name, QM_ATTR_FLOAT, 1, .floats = keep(node, &value, 1, sizeof value)});
}

void qm_attr_set_ints(qm_node *node, const char *name, const int64_t *values, size_t count)
{
    qm_attr_set(node, &(qm_attr){name, QM_ATTR_INTS, count,
                                 .ints = keep(node, values, count, sizeof *values)});
}

void qm_attr_set_string(qm_node *node, const char *name, const char *value)
{
    qm_attr_set(
        node, &(qm_attr){name, QM_ATTR_STRING, 1, .strings = keep(node, &value, 1, sizeof value)});
}

void qm_attr_remove(qm_node *node, const char *name)
{
    qm_attr **link = find_link(node, name);
    if (*link)
        *link = (*link)->next;
}
