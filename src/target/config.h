/* The number formats of one group of nodes, and the rules that they keep wherever they come from.
 */
#ifndef QM_TARGET_CONFIG_H
#define QM_TARGET_CONFIG_H

#include "base/error.h"
#include "scheme/format.h"

/* A part that stays float has the type QM_FLOAT32. */
typedef struct {
    qm_format input, weight, bias, output;
    qm_mode mode;
    int accumulator_bits; /* that no sum may overflow; 0 for 32 bits, which wrap */
} qm_config;

typedef enum { QM_PART_INPUT, QM_PART_OUTPUT, QM_PART_WEIGHT, QM_PART_BIAS, QM_PARTS } qm_part;
extern const char *const qm_part_names[QM_PARTS];

/* Sets the parts in their order, after the mode, and refuses a format that the part cannot have. */
qm_status qm_config_set(qm_config *config, qm_part part, const qm_format *format, qm_error *err);

/* Keeps a format to the codes low..high. */
qm_status qm_format_limit(qm_format *format, int64_t low, int64_t high, qm_error *err);

/* Refuses rules that contradict each other. */
qm_status qm_format_check(const qm_format *format, qm_error *err);

/* The bits that its codes need. */
int qm_format_bits(const qm_format *format);

/* An integer format with at most so many bits, in the same storage. Zero bits leave it as it is. */
qm_format qm_format_with_bits(qm_format format, int bits);

#endif
