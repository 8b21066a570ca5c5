/* Spelling things in C. A name from a model reaches generated code only through these functions. */
#ifndef QM_EXPORT_CODEGEN_SPELLING_H
#define QM_EXPORT_CODEGEN_SPELLING_H

#include <stdio.h>

#include "base/tensor.h"

enum { QM_LONGEST_NAME = 48 };

/* Returned by value, as in qm_comment_text(name).text. */
typedef struct {
    char text[QM_LONGEST_NAME + 16];
} qm_spelling;

/* Printable ASCII that can neither end nor start a comment, a line or a trigraph. Of a long name,
 * it keeps the end. */
qm_spelling qm_comment_text(const char *name);
/* Lower-case letters and digits, with single underscores between them. It may be empty. */
qm_spelling qm_identifier_part(const char *name, size_t length);
qm_spelling qm_upper_case(const char *identifier);
/* Letters, digits and underscores, with a letter first, and no longer than QM_LONGEST_NAME. */
bool qm_is_plain_identifier(const char *name);

/* NULL for a type that generated code does not have. */
const char *qm_c_type(qm_dtype dtype);
/* A constant expression with exactly this value. */
qm_spelling qm_float_literal(float value);

/* The lines of an initializer for `count` elements. */
void qm_print_elements(FILE *out, int indent, qm_dtype dtype, const void *data, size_t count);
/* The definition of a constant array. */
void qm_print_array(FILE *out, const char *c_type, const char *name, qm_dtype dtype,
                    const void *data, size_t count);

#endif
