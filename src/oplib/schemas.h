/* ExecuTorch's schemas, each with the way from its arguments to a function of qmill/ops.h. */
#ifndef QM_OPLIB_SCHEMAS_H
#define QM_OPLIB_SCHEMAS_H

#include <qmill/ops.h>

/* `signature` has a letter for each argument:
 *
 *   T  a tensor                   t  a tensor or none          -  none: what is not supported
 *   I  an int                     F  a float                   >  an int, not below the one before
 *   D  any dtype                  S  the dtype of the first argument
 *   O  the dtype of the last      o  that or none
 *
 * `run` gets arguments that fit it. */
struct qm_ops_schema {
    const char *name, *signature;
    qm_status (*run)(const qm_ops_value *arguments, size_t count, qm_error *err);
};

/* A row without a name ends it. */
extern const qm_ops_schema qm_ops_schemas[];

#endif
