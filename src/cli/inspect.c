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
    json_t *broken = json_array();
    for (size_t i = 0; i < result->broken_rule_count; i++) {
        const qm_broken_rule *rule = result->broken_rules[i];
        broken = json_extend(broken, json_pack("{so so so}", "node", json_text(rule->node), "op",
                                               json_text(rule->op), "rule", json_text(rule->rule)));
    }
    return print_json(
        json_pack("{sI sI so so so so}", "opset", (json_int_t)result->opset, "bytes",
                  (json_int_t)result->bytes, "inputs", json_ports(model, qm_model_input), "outputs",
                  json_ports(model, qm_model_output), "nodes", nodes, "broken_rules", broken));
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

static void print_broken_rules(const qm_inspection *result)
{
    for (size_t i = 0; i < result->broken_rule_count; i++) {
        const qm_broken_rule *rule = result->broken_rules[i];
        printf("%sbroken  ", i ? "" : "\n");
        print_text(rule->node, 0);
        printf(" (%s): %s\n", rule->op, rule->rule);
    }
}

static void print_inspection(const qm_model *model, const qm_inspection *result, bool checked)
{
    printf("model   ");
    print_bytes(result->bytes);
    printf(", opset %" PRId64 ", %zu nodes once simplified\n", result->opset, result->node_count);
    print_ports(model, 8);
    putchar('\n');
    print_nodes(result, result->dispatched);
    print_broken_rules(result);
    if (checked && !result->dispatched && result->broken_rule_count == 0)
        printf("\nThe model keeps all the rules of the target.\n");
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
    const bool has_target =
        c->values[FLAG_TARGET] || c->values[FLAG_RECIPE] || c->values[FLAG_POLICY];
    const qm_inspection *result;
    CLI_TRY(outcome(c, qm_inspect(c->models[0], has_target ? &options : NULL, &result, &c->err)));
    c->report = result;
    if (result->no_plan_reason[0] && !c->values[FLAG_QUIET])
        complain("note: kernels are chosen by shape, which --shape can give: %s",
                 result->no_plan_reason);
    if (c->values[FLAG_JSON])
        CLI_TRY(print_as_json(c->models[0], result));
    else
        print_inspection(c->models[0], result, has_target);
    if (result->broken_rule_count == 0)
        return EXIT_DONE;
    (void)fflush(stdout);
    complain("%s: the model breaks the target's rules in %zu place%s", c->operands[0],
             result->broken_rule_count, result->broken_rule_count == 1 ? "" : "s");
    return EXIT_FAILED;
}

const command inspect_command = {
    .name = "inspect",
    .usage = "MODEL [--target NAME|FILE] [flags]",
    .summary =
        "List what each node runs as, or would on a target, and which of its rules are broken",
    .example = "resnet18.onnx --target host_int8",
    .least_operands = 1,
    .most_operands = MOST_OPERANDS,
    .flags = FLAG(TARGET) | FLAG(RECIPE) | FLAG(POLICY) | FLAG(OPS) | FLAG(SHAPE) | FLAG(JSON) |
             FLAG(QUIET),
    .run = inspect,
};
