/* Reading the text files that people write: labels, recipes and targets. */
#ifndef QM_DATA_TEXT_FILE_H
#define QM_DATA_TEXT_FILE_H

#include "base/memory.h"

typedef struct {
    const char *name; /* for messages, such as "a recipe" */
    size_t most_mebibytes;
} qm_text_kind;

/* Gives the file as one string without a BOM. UTF-16 that has a BOM becomes UTF-8. */
qm_status qm_text_file_read(const char *path, qm_text_kind kind, qm_arena *arena, char **out,
                            qm_error *err);

/* A number without a sign, such as "12", ".5" or "2.5e-3", in any locale. NaN for other text. */
double qm_parse_decimal(const char *text);

#endif
