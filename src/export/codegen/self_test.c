/* NAME_self_test.c: a program that runs the model on seeded noise, and compares the results with
 * those of the reference engine. */
#include <stdlib.h>

#include "engine/integer/conversion.h"
#include "export/codegen/files.h"
#include "export/codegen/spelling.h"

/* Floats cover the codes that they become, or else -1 to 1. */
static void fill_with_noise(const qm_value *input, const qm_tensor *tensor, uint32_t *seed)
{
    qm_affine affine = {1.0F / 128, 128}, own;
    QM_EACH_USE (use, input)
        if (qm_is_encoder(use->node, &own))
            affine = own;
    for (size_t i = 0; i < qm_tensor_count(tensor); i++) {
        const uint8_t code = (uint8_t)qm_next_random(seed);
        if (tensor->dtype == QM_FLOAT32)
            ((float *)tensor->data)[i] = qm_decode(code, affine);
        else
            ((uint8_t *)tensor->data)[i] = code;
    }
}

/* Integers are compared as they are. A NaN, which differs from itself, matches any other. */
static void print_check(FILE *out, const qm_parameter *output)
{
    const char *name = output->name;
    (void)fprintf(out,
                  "    for (size_t i = 0; i < sizeof %s / sizeof *%s; i++)\n"
                  "        wrong += %s[i] != known_%s[i]",
                  name, name, name, name);
    if (output->port.dtype == QM_FLOAT32)
        (void)fprintf(out, " &&\n                 !(is_nan(%s[i]) && is_nan(known_%s[i]))", name,
                      name);
    (void)fputs(";\n", out);
}

static void print_main(FILE *out, const qm_program *p)
{
    const qm_parameter *const outputs = p->parameters + p->input_count;
    const qm_parameter *const end = p->parameters + p->parameter_count;
    const qm_spelling prefix = qm_upper_case(p->name);
    bool floats = false;
    (void)fprintf(out, "\nstatic uint64_t arena[%s_ARENA_BYTES / sizeof(uint64_t)];\n",
                  prefix.text);
    for (const qm_parameter *output = outputs; output < end; output++) {
        (void)fprintf(out, "static %s %s[%s_%s_COUNT];\n", qm_c_type(output->port.dtype),
                      output->name, prefix.text, qm_upper_case(output->name).text);
        floats |= output->port.dtype == QM_FLOAT32;
    }
    if (floats)
        (void)fputs("\nstatic int is_nan(float x)\n{\n    return x != x;\n}\n", out);
    (void)fprintf(out, "\nint main(void)\n{\n    %s_run(arena", p->name);
    for (const qm_parameter *each = p->parameters; each < end; each++)
        (void)fprintf(out, ",%s%s%s", p->parameter_count > 2 ? "\n        " : " ",
                      each < outputs ? "known_" : "", each->name);
    (void)fputs(");\n    long wrong = 0;\n", out);
    for (const qm_parameter *output = outputs; output < end; output++)
        print_check(out, output);
    (void)fprintf(out,
                  "#if __STDC_HOSTED__\n"
                  "    printf(\"%s: %%s, with %%ld wrong results\\n\", wrong ? \"FAILED\" : "
                  "\"passed\", wrong);\n"
                  "#endif\n    return wrong != 0;\n}\n",
                  p->name);
}

static void print_test(FILE *out, qm_program *p, const qm_tensor *tensors)
{
    qm_print_banner(
        out, p, "Runs the model on a known input. main() returns 0 if every result is qmill's.");
    (void)fprintf(out,
                  "#include \"%s.h\"\n\n#include <stddef.h>\n"
                  "#if __STDC_HOSTED__\n#include <stdio.h>\n#endif\n",
                  p->name);
    for (size_t i = 0; i < p->parameter_count; i++)
        qm_print_array(out, qm_c_type(tensors[i].dtype),
                       qm_format_text(p, "known_%s", p->parameters[i].name), tensors[i].dtype,
                       tensors[i].data, qm_tensor_count(&tensors[i]));
    print_main(out, p);
}

qm_status qm_print_self_test(FILE *out, qm_program *p)
{
    const qm_graph *graph = p->plan.graph;
    qm_tensor *tensors = qm_program_alloc(p, p->parameter_count, sizeof *tensors);
    if (!tensors)
        return QM_NOMEM(p->err);
    uint32_t seed = 1;
    for (size_t i = 0; i < p->input_count; i++) {
        tensors[i] = p->plan.slots[graph->inputs.items[i]->id].tensor;
        tensors[i].data = qm_program_alloc(p, qm_tensor_bytes(&tensors[i]), 1);
        if (!tensors[i].data)
            return QM_NOMEM(p->err);
        fill_with_noise(graph->inputs.items[i], &tensors[i], &seed);
    }
    QM_TRY(qm_interpret(graph, tensors, NULL, NULL, tensors + p->input_count, p->err));
    print_test(out, p, tensors);
    for (size_t i = p->input_count; i < p->parameter_count; i++)
        free(tensors[i].data);
    return qm_program_status(p);
}
