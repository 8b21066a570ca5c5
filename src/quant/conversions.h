/* The nodes that take a tensor into a format and back: QuantizeLinear and DequantizeLinear or, for
 * 16-bit floats, two Casts. These are edits in the sense of graph/edit.h. */
#ifndef QM_QUANT_CONVERSIONS_H
#define QM_QUANT_CONVERSIONS_H

#include "quant/sites.h"

/* Returns the QuantizeLinear. */
qm_node *qm_add_pair(qm_node *before, const char *stem, qm_value *from, qm_value *to,
                     qm_value *scale, qm_value *zero_point);
/* The same for a site, whose codes may be fewer than the pair lets through. */
void qm_add_site_pair(qm_site *site, qm_node *before, qm_value *from, qm_value *to);
/* Makes `to` the site's rounding of `from`, and sets `decoded` to what quantized nodes read. */
void qm_round_site(qm_site *site, qm_node *before, qm_value *from, qm_value *to);
/* The same for a site whose value is constant. */
void qm_store_site(qm_site *site);

/* Turns stored codes into floats before a node, and returns those. 16-bit floats have no scale. */
qm_value *qm_add_decoder(qm_node *before, const char *stem, qm_value *codes, qm_value *scale,
                         qm_value *zero_point, int axis);

/* The first opset whose conversions have the format. */
int64_t qm_opset_for(const qm_format *format);

#endif
