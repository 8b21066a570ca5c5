#include "cli/ports.h"

#include <inttypes.h>

json_t *json_ports(const qm_model *model, port_fn *port_at)
{
    json_t *list = json_array();
    const qm_port *port;
    for (size_t i = 0; (port = port_at(model, i)); i++) {
        json_t *shape = port->shape.rank == QM_UNKNOWN ? json_null() : json_array();
        for (int axis = 0; axis < port->shape.rank; axis++)
            shape = json_extend(shape, port->shape.dims[axis] == QM_UNKNOWN
                                           ? json_null()
                                           : json_integer(port->shape.dims[axis]));
        const bool coded = port->scale > 0;
        list = json_extend(list,
                           json_pack("{so ss so so* so*}", "name", json_text(port->name), "dtype",
                                     qm_dtype_name(port->dtype), "shape", shape, "scale",
                                     coded ? json_real(port->scale) : NULL, "zero_point",
                                     coded ? json_integer(port->zero_point) : NULL));
    }
    return list;
}

static void print_list(const char *heading, int indent, const qm_model *model, port_fn *port_at)
{
    const qm_port *port;
    for (size_t i = 0; (port = port_at(model, i)); i++) {
        printf("%-*s", indent, heading);
        print_text(port->name, 0);
        printf("  %s [%s", qm_dtype_name(port->dtype), port->shape.rank == QM_UNKNOWN ? "..." : "");
        for (int axis = 0; axis < port->shape.rank; axis++) {
            printf("%s", axis ? "," : "");
            if (port->shape.dims[axis] == QM_UNKNOWN)
                putchar('?');
            else
                printf("%" PRId64, port->shape.dims[axis]);
        }
        putchar(']');
        if (port->scale > 0)
            printf(", scale %.9g, zero point %" PRId32, port->scale, port->zero_point);
        putchar('\n');
    }
}

void print_ports(const qm_model *model, int indent)
{
    print_list("input", indent, model, qm_model_input);
    print_list("output", indent, model, qm_model_output);
}
