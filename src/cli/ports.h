/* Showing a model's inputs and outputs, with the scales of those that hold codes. */
#ifndef QM_CLI_PORTS_H
#define QM_CLI_PORTS_H

#include "cli/output.h"

/* qm_model_input or qm_model_output. */
typedef const qm_port *port_fn(const qm_model *model, size_t index);

json_t *json_ports(const qm_model *model, port_fn *port_at);
/* A line for each input and output, whose name starts in column `indent`. */
void print_ports(const qm_model *model, int indent);

#endif
