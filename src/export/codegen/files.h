/* The files of a program whose arena is planned. */
#ifndef QM_EXPORT_CODEGEN_FILES_H
#define QM_EXPORT_CODEGEN_FILES_H

#include "export/codegen/program.h"

/* The caller finds out whether the stream took it all. */
typedef qm_status qm_print_fn(FILE *out, qm_program *p);

/* header.c */
qm_print_fn qm_print_header;
/* body.c */
qm_print_fn qm_print_model, qm_print_weights, qm_print_kernels;
/* self_test.c */
qm_print_fn qm_print_self_test;

/* The comment that opens a file, and says what it holds. */
void qm_print_banner(FILE *out, const qm_program *p, const char *contents);
/* Of the function that runs the model, without what follows its closing parenthesis. */
void qm_print_signature(FILE *out, const qm_program *p);

#endif
