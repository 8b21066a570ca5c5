#include "oplib/check.h"
#include "oplib/schemas.h"

const char *qm_ops_name(size_t index)
{
    const qm_ops_schema *schema = qm_ops_schemas;
    for (; schema->name && index > 0; index--)
        schema++;
    return schema->name;
}

static bool same_text(const char *a, const char *b)
{
    for (; *a && *a == *b; a++)
        b++;
    return *a == *b;
}

const qm_ops_schema *qm_ops_find(const char *name)
{
    for (const qm_ops_schema *schema = qm_ops_schemas; name && schema->name; schema++)
        if (same_text(schema->name, name))
            return schema;
    return NULL;
}

/* Why the argument is not of the kind that its letter asks for, or NULL. */
static const char *kind_fault(char letter, const qm_ops_value *argument)
{
    const qm_ops_kind kind = argument->kind;
    if (kind == QM_OPS_NONE && (letter == 't' || letter == 'o' || letter == '-'))
        return NULL;
    switch (letter) {
    case '-':
        return "must be none: the operator does not support it";
    case 'T':
    case 't':
        return kind == QM_OPS_TENSOR && argument->as.tensor ? NULL : "must be a tensor";
    case 'I':
    case '>':
        return kind == QM_OPS_INT ? NULL : "must be an int";
    case 'F':
        return kind == QM_OPS_FLOAT ? NULL : "must be a float";
    default:
        return kind == QM_OPS_DTYPE ? NULL : "must be a dtype";
    }
}

/* Why it disagrees with the others, which are all of their kinds, or NULL. */
static const char *value_fault(char letter, const qm_ops_value *arguments, size_t at, size_t count)
{
    const qm_ops_value *argument = &arguments[at];
    if (letter == '>' && argument->as.integer < arguments[at - 1].as.integer)
        return "is a maximum below its minimum";
    if (letter == 'S' && argument->as.dtype != arguments[0].as.tensor->dtype)
        return "must be the type of input";
    if ((letter == 'O' || letter == 'o') && argument->kind == QM_OPS_DTYPE &&
        argument->as.dtype != arguments[count - 1].as.tensor->dtype)
        return "must be the type of out";
    return NULL;
}

qm_status qm_ops_call(const qm_ops_schema *schema, const qm_ops_value *arguments, size_t count,
                      qm_error *err)
{
    const qm_checker check = {.op = schema ? schema->name : "qm_ops_call", .err = err};
    if (!qm_require(&check, schema, "schema", "is missing"))
        return QM_ERR_ARGUMENT;
    size_t wanted = 0;
    while (schema->signature[wanted])
        wanted++;
    bool valid = qm_require(&check, arguments && count == wanted, "arguments",
                            "must be as many as the schema has, with its outputs");
    for (size_t i = 0; valid && i < count; i++) {
        const char *fault = kind_fault(schema->signature[i], &arguments[i]);
        valid = qm_require_at(&check, !fault, "arguments", i, fault);
    }
    for (size_t i = 0; valid && i < count; i++) {
        const char *fault = value_fault(schema->signature[i], arguments, i, count);
        valid = qm_require_at(&check, !fault, "arguments", i, fault);
    }
    return valid ? schema->run(arguments, count, err) : QM_ERR_ARGUMENT;
}
