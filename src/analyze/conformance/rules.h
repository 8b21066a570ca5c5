/* Holding one group of nodes against one config. */
#ifndef QM_ANALYZE_CONFORMANCE_RULES_H
#define QM_ANALYZE_CONFORMANCE_RULES_H

#include "analyze/conformance/encoding.h"
#include "analyze/conformance/findings.h"
#include "quant/dispatch.h"

/* `part` is what the messages call the tensor. False if it does not even have the format's type. */
bool qm_check_format(const char *part, const qm_encoding *encoding, const qm_format *format,
                     qm_findings *findings);
void qm_check_activations(const qm_unit *unit, const qm_config *config, qm_findings *findings);
void qm_check_layer(const qm_unit *unit, const qm_config *config, qm_findings *findings);

#endif
