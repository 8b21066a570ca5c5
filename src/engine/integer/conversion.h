/* Reading QuantizeLinear and DequantizeLinear nodes. */
#ifndef QM_ENGINE_INTEGER_CONVERSION_H
#define QM_ENGINE_INTEGER_CONVERSION_H

#include "graph/rewrite.h"
#include "ops/layer.h"

/* A table has an entry for each byte. */
enum { QM_BYTE_CODES = 256 };

/* Whether a conversion is between float32 and 8-bit codes. */
bool qm_converts_bytes(const qm_node *conversion);

/* Whether the node is such a conversion, by one constant map. It may be NULL. */
bool qm_is_decoder(const qm_node *node, qm_affine *affine);
bool qm_is_encoder(const qm_node *node, qm_affine *affine);

/* A new value of the same shape. */
qm_value *qm_add_value_like(const qm_value *like, const char *suffix, qm_dtype dtype);

/* The same conversion as `model`, between other values. */
void qm_convert_like(const qm_node *model, qm_node *before, qm_value *from, qm_value *to);

/* Turns `node` into a lookup of `source` in a table of QM_BYTE_CODES entries. */
void qm_make_lookup(qm_node *node, qm_value *source, qm_dtype dtype, const void *table);

enum { QM_SIGN_BIT = 0x80 };

/* Whether the table flips these bits and does nothing else. Such tables join a model's integer
 * inputs and outputs to the engine's own codes. */
bool qm_only_flips(const qm_node *lookup, unsigned bits);

#endif
