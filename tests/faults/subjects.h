/* The small models that faults are brought upon. */
#ifndef QM_TESTS_SUBJECTS_H
#define QM_TESTS_SUBJECTS_H

#include "support/sketch.h"

/* Sketches with one input: of [?,3,?,?], and of [?,?,16]. */
extern const char convolutional[], transformer[];

/* The path of a file of tests/promises/stored. */
const char *stored(const char *name);

/* Seeded numbers in that shape. They are shared, and last for good. */
qm_tensor random_input(qm_shape shape);
/* A few items of that shape, whatever its first dimension. */
qm_data *random_samples(const qm_model *model, qm_shape shape);
/* Quantizes a sketch on those. */
qm_model *quantized_sketch(const char *text, qm_shape shape, qm_quantize_options options);

#endif
