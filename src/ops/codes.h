/* The scales and zero points among the inputs of the integer operators.
 *
 * Each quantized tensor is followed by its scale and its zero point. A node may also have the
 * attributes `lowest_code` and `highest_code`, which is how the engine fuses an activation. */
#ifndef QM_OPS_CODES_H
#define QM_OPS_CODES_H

#include "ops/rules.h"

/* Where the inputs stand. The output's scale is elsewhere in each family. */
enum { QM_FIRST_AT = 0, QM_SECOND_AT = 3 };

/* Refuses any type but int8 and uint8. */
qm_status qm_require_8_bits(const qm_call *call, qm_dtype dtype);
/* Input `at` holds 8-bit codes, with one scale and zero point, or with `channels` of each. */
qm_status qm_require_codes(const qm_call *call, size_t at, size_t channels);
/* Input `scale_at` and the next describe 8-bit output codes. */
qm_status qm_require_output_codes(const qm_call *call, size_t scale_at);

/* The type rule of QLinearConv and QLinearMatMul, whose input 7 is the output's zero point. */
qm_dtype qm_type_of_input_7(const qm_node *node, size_t output);
/* That of QGemm, whose output is float if it has no zero point. */
qm_dtype qm_type_of_input_8(const qm_node *node, size_t output);

/* A zero point that is left out is 0. */
qm_affine qm_call_affine(const qm_call *call, size_t scale_at, size_t channel);
qm_format qm_call_output_format(const qm_call *call);

/* The requantization by `ratio`, under the node's rule, to the output whose scale is input
 * `scale_at`. If that input is left out the output is float. It sets `ratio.output` itself. */
qm_status qm_call_requant(const qm_call *call, qm_ratio ratio, size_t scale_at, size_t channels,
                          qm_arena *arena, qm_requant *out);

/* The parameters of QLinearAdd, of QLinearMul, and of an average over `count` codes. */
qm_add_params qm_call_add_params(const qm_call *call);
qm_fixed_add qm_call_fixed_add(const qm_call *call); /* if the node's arithmetic adds in integers */
qm_status qm_multiply_requant(const qm_call *call, qm_arena *arena, qm_requant *out);
qm_status qm_average_requant(const qm_call *call, size_t count, qm_arena *arena, qm_requant *out);

/* The inputs of a convolution or a matrix product, whether float or integer. */
typedef struct {
    const qm_tensor *weight, *bias;
    bool integer;
    size_t output_scale_at;
} qm_product;

qm_product qm_product_of(const qm_call *call);
/* Checks types, and the counts of everything that an integer product has per channel. */
qm_status qm_require_product(const qm_call *call, const qm_product *product, size_t channels);
qm_status qm_product_requant(const qm_call *call, size_t channels, qm_arena *arena,
                             qm_requant *out);

/* Input `at` as numbers: floats as they are, codes less their zero point. Element i has channel
 * i / run % channels. Sums of their products are exact in double. NULL if there is no memory. */
const float *qm_product_operand(const qm_call *call, size_t at, size_t run, size_t channels);
/* The sum of a[i] * b[i * b_stride]. */
double qm_dot(const float *a, const float *b, size_t b_stride, size_t count);
/* Stores a sum in the output; `requant` is NULL for a float operator. */
void qm_store_sum(const qm_call *call, size_t index, double sum, const qm_requant *requant,
                  size_t channel);

#endif
