/* Pieces that the operators' rules share. */
#ifndef QM_OPS_RULES_H
#define QM_OPS_RULES_H

#include <inttypes.h>

#include "ops/op.h"

/* Returns from a rule unless the condition holds. */
#define QM_REQUIRE(call, condition, ...)                                                           \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return QM_FAIL((call)->err, QM_ERR_FORMAT, __VA_ARGS__);                               \
    } while (0)

#define QM_UNSUPPORTED(call, ...) QM_FAIL((call)->err, QM_ERR_UNSUPPORTED, __VA_ARGS__)

/* Shorthand for messages. */
#define QM_SHAPE_OF(tensor) (qm_shape_text(&(tensor)->shape).text)

/* Each accepts an input that is left out. */
qm_status qm_require_type(const qm_call *call, size_t input, qm_dtype dtype);
qm_status qm_require_count(const qm_call *call, size_t input, size_t count);
/* Inputs 0 to count - 1 all have the same float type. */
qm_status qm_require_floats(const qm_call *call, size_t count);
/* int32 or int64; it accepts an input that is left out. */
qm_status qm_require_indices(const qm_call *call, size_t input);
/* Refuses a result of more than QM_MAX_RANK axes. */
qm_status qm_require_room(const qm_call *call, int rank);

/* Turns an axis from -rank to rank - 1 into one from 0 up. */
qm_status qm_resolve_axis(const qm_call *call, int64_t axis, int rank, int *out);
/* The same for an index into an axis of `size` elements. Being outside is a fault of the data. */
qm_status qm_resolve_index(const qm_call *call, int64_t index, int64_t size, size_t *out);
/* Appends dims[first..end) of `from`. The caller has checked that there is room. */
void qm_shape_append(qm_shape *shape, const qm_shape *from, int first, int end);

/* A copy as another type, in the scratch memory of `run`. */
qm_status qm_scratch_copy(const qm_call *call, const qm_tensor *tensor, qm_dtype dtype,
                          qm_tensor *out);

/* The tensor of a constant or of a Constant node's `value`; else NULL, also for NULL. */
const qm_tensor *qm_value_literal(const qm_value *value);
/* An attribute that names a type. A number that is no type gives QM_UNDEFINED. */
qm_dtype qm_attr_dtype(const qm_node *node, const char *name, qm_dtype fallback);

/* Rules for the table. */
qm_status qm_shape_of_input(const qm_call *call);
qm_status qm_copy_input(const qm_call *call);
qm_dtype qm_type_int64(const qm_node *node, size_t output);
qm_dtype qm_type_of_input_1(const qm_node *node, size_t output);
/* Output 0 has the type of input 0, and the others are int64. */
qm_dtype qm_type_then_indices(const qm_node *node, size_t output);
int qm_rank_of_input(const qm_node *node);
int qm_rank_of_gather(const qm_node *node);
int qm_rank_one(const qm_node *node);
int qm_rank_two(const qm_node *node);
int qm_rank_three(const qm_node *node);
int qm_rank_four(const qm_node *node);

/* ---- Broadcasting, as in NumPy ---- */

/* Widens *shape so that it covers `other` too. */
qm_status qm_broadcast(const qm_call *call, qm_shape *shape, const qm_shape *other);
/* Refuses a shape that does not broadcast to exactly `to`. */
qm_status qm_require_broadcast(const qm_call *call, const qm_shape *shape, const qm_shape *to);
/* The element of an input of shape `from` that goes to element `index` of shape `to`. */
size_t qm_broadcast_index(const qm_shape *from, const qm_shape *to, size_t index);

#endif
