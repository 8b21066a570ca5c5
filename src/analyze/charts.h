/* The pictures of the page, as inline SVG. Its style sheet gives them their colours. */
#ifndef QM_ANALYZE_CHARTS_H
#define QM_ANALYZE_CHARTS_H

#include <stdio.h>

#include "analyze/layers.h"

/* Each layer's error, in running order. The marked ones get their number in that list. */
void qm_put_error_chart(FILE *out, const qm_comparison *comparison,
                        const qm_layer_report *const *marked, size_t marked_count);
void qm_put_histogram(FILE *out, const qm_layer_detail *layer);

#endif
