/* NAME.c, and the two headers that it alone includes: its weights and its kernels. */
#include <stdlib.h>

#include "base/memory_stream.h"
#include "export/codegen/excerpt.h"
#include "export/codegen/files.h"
#include "export/codegen/spelling.h"
#include "kernels/scalar/products.h"

/* The kernels take uint8_t for either kind of byte. */
static void print_pointer(FILE *out, qm_pointer pointer)
{
    const qm_buffer *buffer = pointer.buffer;
    if (!buffer) {
        (void)fputs("NULL", out);
        return;
    }
    const size_t at = buffer->offset / qm_dtype_size(buffer->dtype) + pointer.start;
    if (buffer->home == QM_IN_ARENA) {
        (void)fprintf(out, "%s + %zu", buffer->dtype == QM_FLOAT32 ? "floats" : "bytes", at);
        return;
    }
    if (buffer->dtype == QM_INT8)
        (void)fprintf(out, "(%suint8_t *)", buffer->home == QM_IN_OUTPUT ? "" : "const ");
    (void)fputs(buffer->name, out);
    if (at > 0)
        (void)fprintf(out, " + %zu", at);
}

static void print_statement(FILE *out, const qm_statement *s, size_t number)
{
    (void)fprintf(out, "    /* %zu. %s */\n    ", number, s->comment);
    for (const char *c = s->text; *c; c++) {
        if (*c == '\n')
            (void)fputs("\n    ", out);
        else if (*c != '$')
            (void)fputc(*c, out);
        else if (*++c == 'n')
            (void)fprintf(out, "%zu", s->scratch ? s->scratch->bytes : 0);
        else
            print_pointer(out, *c == 'y'   ? s->result
                               : *c == 's' ? (qm_pointer){.buffer = s->scratch}
                                           : s->reads[*c - 'a']);
    }
    (void)fputc('\n', out);
}

static void print_record(FILE *out, const char *record)
{
    (void)fputc('\n', out);
    for (const char *c = record; *c; c++) {
        (void)fputc(*c, out);
        if (*c == '\n')
            (void)fputs("    ", out);
    }
    (void)fputc('\n', out);
}

static bool arena_holds(const qm_program *p, bool floats)
{
    for (size_t i = 0; i < p->buffers.count; i++) {
        const qm_buffer *buffer = p->buffers.items[i];
        if (buffer->home == QM_IN_ARENA && (buffer->dtype == QM_FLOAT32) == floats)
            return true;
    }
    return false;
}

static bool is_read(const qm_program *p, const qm_parameter *input)
{
    for (size_t step = 0; step < p->statements.count; step++) {
        const qm_pointer *reads = p->statements.items[step].reads;
        for (size_t i = 0; i < QM_MOST_READS; i++)
            if (reads[i].buffer && reads[i].buffer->name == input->name)
                return true;
    }
    return false;
}

static void print_code(FILE *out, const qm_program *p)
{
    for (size_t i = 0; i < p->records.count; i++)
        print_record(out, p->records.items[i]);
    (void)fputc('\n', out);
    qm_print_signature(out, p);
    (void)fputs("\n{\n", out);
    const bool bytes = arena_holds(p, false), floats = arena_holds(p, true);
    (void)fprintf(out, "%s%s%s", bytes ? "    uint8_t *const bytes = arena;\n" : "",
                  floats ? "    float *const floats = arena;\n" : "",
                  bytes || floats ? "" : "    (void)arena;\n");
    for (size_t i = 0; i < p->input_count; i++)
        if (!is_read(p, &p->parameters[i]))
            (void)fprintf(out, "    (void)%s;\n", p->parameters[i].name);
    (void)fputc('\n', out);
    for (size_t step = 0; step < p->statements.count; step++)
        print_statement(out, &p->statements.items[step], step + 1);
    (void)fputs("}\n", out);
}

qm_status qm_print_model(FILE *out, qm_program *p)
{
    qm_print_banner(out, p, "The layers of the network, and the function that runs them.");
    (void)fprintf(out,
                  "#include \"%s.h\"\n\n#include \"%s_kernels.h\"\n#include \"%s_weights.h\"\n",
                  p->name, p->name, p->name);
    print_code(out, p);
    return QM_OK;
}

static void print_panels(FILE *out, const qm_array *array)
{
    const size_t biases = QM_QUAD * sizeof(int32_t), bytes = biases + array->row;
    (void)fprintf(out,
                  "\nstatic const struct {\n    int32_t biases[%d];\n    int8_t weights[%zu];\n"
                  "} %s[%zu] = {\n",
                  QM_QUAD, array->row, array->name, array->count / bytes);
    for (size_t at = 0; at < array->count; at += bytes) {
        const int8_t *panel = (const int8_t *)array->data + at;
        int32_t bias[QM_QUAD];
        memcpy(bias, panel, sizeof bias);
        (void)fprintf(out, "    {{%d, %d, %d, %d}, {\n", bias[0], bias[1], bias[2], bias[3]);
        qm_print_elements(out, 8, QM_INT8, panel + biases, array->row);
        (void)fputs("    }},\n", out);
    }
    (void)fputs("};\n", out);
}

qm_status qm_print_weights(FILE *out, qm_program *p)
{
    qm_print_banner(
        out, p,
        qm_format_text(p, "The constant arrays of %s.c, which alone includes this.", p->name));
    (void)fputs("#include <stddef.h>\n#include <stdint.h>\n", out);
    for (size_t i = 0; i < p->arrays.count; i++) {
        const qm_array *array = &p->arrays.items[i];
        if (array->row)
            print_panels(out, array);
        else
            qm_print_array(out, array->c_type, array->name, array->dtype, array->data,
                           array->count);
    }
    return qm_program_status(p);
}

static const char kernels_start[] =
    "#include <stdbool.h>\n#include <stddef.h>\n#include <stdint.h>\n\n"
    "#if !defined(__GNUC__) && !defined(__clang__)\n"
    "#include <string.h>\n"
    "#define __builtin_memcpy memcpy\n"
    "#define __builtin_memset memset\n"
    "#endif\n";

static const char strict_floats[] =
    "\n/* The results are qmill's only if each operation on floats is rounded by itself. */\n"
    "#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__)\n"
    "#error \"Compile this model without -ffast-math or -Ofast.\"\n"
    "#elif defined(__GNUC__) && !defined(__clang__)\n"
    "#pragma GCC optimize(\"fp-contract=off\")\n"
    "#else\n"
    "#pragma STDC FP_CONTRACT OFF\n"
    "#endif\n";

qm_status qm_print_kernels(FILE *out, qm_program *p)
{
    qm_memory_stream stream;
    QM_TRY(qm_memory_stream_open(&stream, p->err));
    print_code(stream.file, p);
    char *code = qm_memory_stream_close(&stream);
    if (!code)
        return QM_NOMEM(p->err);
    qm_print_banner(
        out, p,
        qm_format_text(p, "The kernels that %s.c calls, which alone includes this.", p->name));
    (void)fprintf(out, "%s%s", kernels_start, p->float_node ? strict_floats : "");
    const qm_status status = qm_print_excerpt(out, code, !p->float_node, p->err);
    free(code);
    return status == QM_OK ? qm_program_status(p) : status;
}
