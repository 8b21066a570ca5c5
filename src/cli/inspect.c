#include <inttypes.h>

#include "cli/flags.h"
#include "cli/inputs.h"
#include "cli/operators.h"
#include "cli/output.h"
#include "cli/ports.h"

static exit_code print_as_json(const qm_model *model, const qm_inspection *result)
{
    json_t *nodes = json_array();
    for (size_t i = 0; i < result->node_count; i++) {
        const qm_node_report *node = result->nodes[i];
        nodes =
            json_extend(nodes, json_pack("{so so so so so ss}", "name", json_text(node->name), "op",
                                         json_text(node->op), "platform", json_text(node->platform),
                                         "group", json_text(node->group), "reason",
                                         json_text(node->reason), "kernel", node->kernel));
    }
    return print_json(json_pack("{sI sI so so so}", "opset", (json_int_t)result->opset, "bytes",
                                (json_int_t)result->bytes, "inputs",
                                json_ports(model, qm_model_input), "outputs",
                                json_ports(model, qm_model_output), "nodes", nodes));
}

static void print_nodes(const qm_inspection *result, bool dispatched)
{
    enum { COLUMNS = 5 };
    const qm_node_report heading = {"node", "op", "platform", "group", "reason", "kernel"};
    int widths[COLUMNS] = {0};
    for (int printing = 0; printing < 2; printing++) {
        for (size_t row = 0; row <= result->node_count; row++) {
            const qm_node_report *node = row ? result->nodes[row - 1] : &heading;
            const char *const cells[COLUMNS] = {node->name, node->op, node->platform,
                                                dispatched ? node->group : node->kernel,
                                                node->reason};
            for (int i = 0, last = COLUMNS - (dispatched ? 1 : 2); i <= last; i++) {
                widths[i] = widen_column(widths[i], cells[i]);
                if (printing) {
                    print_text(cells[i], i < last ? widths[i] : 0);
                    printf("%s", i < last ? "  " : "\n");
                }
            }
        }
    }
}

static exit_code inspect(cli *c)
{
    if (c->values[FLAG_OPS])
        return print_operators(c);
    if (c->operands[1])
        return wrong_call(c, "'%s' is one argument too many; only --ops takes several models",
                          c->operands[1]);
    qm_quantize_options options;
    CLI_TRY(read_quantize_options(c, &options));
    CLI_TRY(open_model(c, 0));
    const bool dispatched =
        c->values[FLAG_TARGET] || c->values[FLAG_RECIPE] || c->values[FLAG_POLICY];
    const qm_inspection *result;
    CLI_TRY(outcome(c, qm_inspect(c->models[0], dispatched ? &options : NULL, &result, &c->err)));
    c->report = result;
    if (result->no_plan_reason[0] && !c->values[FLAG_QUIET])
        complain("note: kernels are chosen by shape, which --shape can give: %s",
                 result->no_plan_reason);
    if (c->values[FLAG_JSON])
        return print_as_json(c->models[0], result);
    printf("model   ");
    print_bytes(result->bytes);
    printf(", opset %" PRId64 ", %zu nodes once simplified\n", result->opset, result->node_count);
    print_ports(c->models[0], 8);
    putchar('\n');
    print_nodes(result, dispatched);
    return EXIT_DONE;
}

const command inspect_command = {
    .name = "inspect",
    .usage = "MODEL [--target NAME|FILE] [flags]",
    .summary = "List what each node runs as or, with a target, what it would",
    .example = "resnet18.onnx --target host_int8",
    .least_operands = 1,
    .most_operands = MOST_OPERANDS,
    .flags = FLAG(TARGET) | FLAG(RECIPE) | FLAG(POLICY) | FLAG(OPS) | FLAG(SHAPE) | FLAG(JSON) |
             FLAG(QUIET),
    .run = inspect,
};
