/* A good call of every operator of the registry, for tests to spoil. */
#ifndef QM_TESTS_OPLIB_CALLS_H
#define QM_TESTS_OPLIB_CALLS_H

#include <qmill/ops.h>

enum { MOST = 15, ROOM = 512, UNTOUCHED = 0x5a };

typedef struct {
    const qm_ops_schema *schema;
    size_t count, outputs;
    qm_ops_value values[MOST];
    qm_tensor tensors[MOST];
    _Alignas(double) unsigned char data[MOST][ROOM];
} call;

/* An argument. Every element of a tensor is 1. */
typedef struct {
    qm_ops_value value;
    qm_tensor tensor;
} argument;

#define TENSOR(type, rank, ...)                                                                    \
    {                                                                                              \
        {.kind = QM_OPS_TENSOR},                                                                   \
        {                                                                                          \
            type, {rank, {__VA_ARGS__}}, NULL                                                      \
        }                                                                                          \
    }
#define INT(number)                                                                                \
    {                                                                                              \
        .value = { QM_OPS_INT, {.integer = (number)} }                                             \
    }
#define FLOAT(number)                                                                              \
    {                                                                                              \
        .value = { QM_OPS_FLOAT, {.real = (number)} }                                              \
    }
#define DTYPE(type)                                                                                \
    {                                                                                              \
        .value = { QM_OPS_DTYPE, {.dtype = (type)} }                                               \
    }
#define NONE                                                                                       \
    {                                                                                              \
        .value = {.kind = QM_OPS_NONE }                                                            \
    }

/* The name, without its namespace, of each good call. NULL past the last. */
const char *good_call_name(size_t row);
/* Its outputs are filled with UNTOUCHED. It lasts until the next one is made. */
call *good_call(const char *name);
void set_argument(call *c, size_t at, const argument *a);

#endif
