/* What the elementwise operators share. Each states its arithmetic once, as an expression, and a
 * macro here turns that into a loop over float32 and a function for the elements of other floats.
 * With <tgmath.h>, the one expression calls logf() in the first and log() in the second. */
#ifndef QM_OPS_ELEMENTWISE_H
#define QM_OPS_ELEMENTWISE_H

#include "ops/rules.h"
#include "ops/view.h"

/* ---- One input ---- */

typedef struct {
    const char *name; /* of a float attribute */
    float fallback;
} qm_setting;

/* An operator's `detail`. Without `real` it takes no floats. */
typedef struct {
    void (*floats)(float *restrict out, const float *restrict in, size_t count, float alpha,
                   float beta);
    double (*real)(double x, double alpha, double beta);
    int64_t (*integer)(int64_t x); /* without it, integers go through `real` */
    qm_setting alpha, beta;
    bool keeps_unsigned; /* it changes negative numbers only */
} qm_unary;

/* Defines `name`, a qm_unary, from an expression in x, alpha and beta, and its other fields. */
#define QM_UNARY_WITH(name, expression, ...)                                                       \
    static void name##_floats(float *restrict out, const float *restrict in, size_t count,         \
                              float alpha, float beta)                                             \
    {                                                                                              \
        (void)alpha, (void)beta;                                                                   \
        for (size_t i = 0; i < count; i++) {                                                       \
            const float x = in[i];                                                                 \
            out[i] = (float)(expression);                                                          \
        }                                                                                          \
    }                                                                                              \
    static double name##_real(double x, double alpha, double beta)                                 \
    {                                                                                              \
        (void)alpha, (void)beta;                                                                   \
        return (expression);                                                                       \
    }                                                                                              \
    static const qm_unary name = {.floats = name##_floats, .real = name##_real, __VA_ARGS__}
#define QM_UNARY(name, expression) QM_UNARY_WITH(name, expression, .integer = NULL)

/* Applies `unary` to input 0, with these values in place of its settings. */
void qm_unary_apply(const qm_call *call, const qm_unary *unary, double alpha, double beta);

qm_status qm_unary_shape(const qm_call *call);
qm_status qm_unary_run(const qm_call *call);

#define QM_UNARY_OP(op, unary)                                                                     \
    QM_OP(op, 1, 1, qm_unary_shape, qm_unary_run, QM_FLOW_ELEMENTWISE, .detail = &(unary))

/* ---- Two inputs or more, broadcast and combined from the left ---- */

/* An operator's `detail`. It takes the kinds of type for which it has a function. */
typedef struct {
    void (*floats)(const qm_walk *row); /* of the output and two inputs */
    double (*real)(double a, double b);
    int64_t (*integer)(int64_t a, int64_t b);
    uint64_t (*natural)(uint64_t a, uint64_t b); /* for uint64, where `integer` would be wrong */
} qm_binary;

/* Defines name_floats and name_real from an expression in a and b. A broadcast input stays in a
 * register, so each of the three loops can be vectorized. */
#define QM_BINARY_FLOATS(name, result_type, expression)                                            \
    static inline result_type name##_float(float a, float b)                                       \
    {                                                                                              \
        return (result_type)(expression);                                                          \
    }                                                                                              \
    static void name##_floats(const qm_walk *row)                                                  \
    {                                                                                              \
        result_type *out = row->data[0]; /* NOLINT(bugprone-macro-parentheses) */                  \
        const float *a = row->data[1], *b = row->data[2], first_a = a[0], first_b = b[0];          \
        const size_t length = row->length;                                                         \
        if (row->step[1] && row->step[2])                                                          \
            for (size_t i = 0; i < length; i++)                                                    \
                out[i] = name##_float(a[i], b[i]);                                                 \
        else if (row->step[1])                                                                     \
            for (size_t i = 0; i < length; i++)                                                    \
                out[i] = name##_float(a[i], first_b);                                              \
        else                                                                                       \
            for (size_t i = 0; i < length; i++)                                                    \
                out[i] = name##_float(first_a, b[i * (size_t)row->step[2]]);                       \
    }                                                                                              \
    static double name##_real(double a, double b)                                                  \
    {                                                                                              \
        return (expression);                                                                       \
    }

/* Defines name_integer from an expression in a and b, taken as `type`. Unsigned arithmetic wraps
 * where signed arithmetic would be undefined. */
#define QM_BINARY_INTEGER(name, type, expression)                                                  \
    static int64_t name##_integer(int64_t first, int64_t second)                                   \
    {                                                                                              \
        const type a = (type)first, b = (type)second;                                              \
        return (int64_t)(expression);                                                              \
    }

#define QM_BINARY_NATURAL(name, expression)                                                        \
    static uint64_t name##_natural(uint64_t a, uint64_t b)                                         \
    {                                                                                              \
        return (expression);                                                                       \
    }

/* The inputs broadcast to `out`, and the first may be `out` itself. */
void qm_binary_apply(const qm_binary *binary, const qm_tensor *out, const qm_tensor *a,
                     const qm_tensor *b);

/* Combines each of `count` totals with its term. */
void qm_binary_accumulate(const qm_binary *binary, qm_dtype dtype, void *totals, void *terms,
                          size_t count);

/* Broadcasts all inputs, whatever their types. */
qm_status qm_broadcast_shape(const qm_call *call);
/* The same, for inputs of one type that the operator's qm_binary takes. */
qm_status qm_binary_shape(const qm_call *call);
qm_status qm_binary_run(const qm_call *call);

#define QM_BINARY_OP(op, binary)                                                                   \
    QM_OP(op, 2, 2, qm_binary_shape, qm_binary_run, QM_FLOW_ELEMENTWISE, .detail = &(binary))

#endif
