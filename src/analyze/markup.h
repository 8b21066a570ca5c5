/* Printing HTML. Whoever owns the stream asks it for errors at the end. */
#ifndef QM_ANALYZE_MARKUP_H
#define QM_ANALYZE_MARKUP_H

#include <stdio.h>

#include "base/error.h"

/* For the page's own words and figures. */
void qm_put(FILE *out, const char *format, ...) QM_PRINTF(2, 3);
/* For a user's text, which stays text. What is no UTF-8, or a control character, becomes '?'. */
void qm_put_text(FILE *out, const char *text);

typedef struct {
    char text[24];
} qm_decibels_string;
qm_decibels_string qm_decibels_text(double decibels);

#endif
