/* Taking from the kernels' sources just what some code calls. */
#ifndef QM_EXPORT_CODEGEN_EXCERPT_H
#define QM_EXPORT_CODEGEN_EXCERPT_H

#include <stdio.h>

#include "base/error.h"

typedef struct {
    const char *name; /* of the file; those of the Arm forms end in _dsp */
    const unsigned char *text;
} qm_kernel_source;

/* The build embeds them, each after those that it uses. A row without a name ends the table. */
extern const qm_kernel_source qm_kernel_sources[];

/* Prints the definitions that `caller`, which is C, needs. */
qm_status qm_print_excerpt(FILE *out, const char *caller, bool integer_only, qm_error *err);

#endif
