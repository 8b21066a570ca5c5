#include "export/codegen/program.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "export/codegen/spelling.h"

void qm_program_free(qm_program *p)
{
    free(p->buffers.items);
    free(p->statements.items);
    free(p->arrays.items);
    free(p->records.items);
    qm_map_free(&p->names);
    qm_plan_clear(&p->plan);
}

qm_status qm_program_status(const qm_program *p)
{
    return p->out_of_memory ? QM_NOMEM(p->err) : QM_OK;
}

void *qm_program_alloc(qm_program *p, size_t count, size_t size)
{
    void *memory = qm_arena_alloc(&p->plan.arena, count, size);
    p->out_of_memory |= !memory;
    return memory;
}

const char *qm_format_text(qm_program *p, const char *format, ...)
{
    va_list measured, printed;
    va_start(measured, format);
    va_copy(printed, measured);
    const size_t size = (size_t)vsnprintf(NULL, 0, format, measured) + 1;
    char *text = qm_program_alloc(p, size, 1);
    if (text)
        (void)vsnprintf(text, size, format, printed);
    va_end(printed);
    va_end(measured);
    return text ? text : "";
}

qm_pointer qm_add_buffer(qm_program *p, qm_dtype dtype, size_t count)
{
    qm_buffer *buffer = qm_program_alloc(p, 1, sizeof *buffer);
    if (buffer) {
        *buffer = (qm_buffer){QM_IN_ARENA, .dtype = dtype, .bytes = count * qm_dtype_size(dtype),
                              .number = p->buffers.count};
        p->out_of_memory |= !QM_PUSH(p->buffers, buffer);
    }
    return (qm_pointer){.buffer = buffer};
}

void qm_add_statement(qm_program *p, qm_statement statement)
{
    if (!statement.comment)
        statement.comment =
            qm_format_text(p, "%s: %s", qm_comment_text(qm_node_label(p->node)).text,
                           qm_shape_text(&p->plan.calls[p->node->id].out[0].shape).text);
    p->out_of_memory |= !QM_PUSH(p->statements, statement);
}

void qm_use_floats(qm_program *p)
{
    if (!p->float_node)
        p->float_node = p->node;
}

static const char *new_name(qm_program *p, const char *role)
{
    const char *stem = qm_format_text(p, "step%zu_%s", p->statements.count + 1, role), *name = stem;
    for (size_t number = 2; !p->out_of_memory && qm_map_get(&p->names, name); number++)
        name = qm_format_text(p, "%s%zu", stem, number);
    p->out_of_memory |= !qm_map_put(&p->names, name, p);
    return name;
}

const char *qm_add_array(qm_program *p, const char *role, qm_array array)
{
    const size_t bytes = array.count * qm_dtype_size(array.dtype);
    if (!array.c_type)
        array.c_type = qm_c_type(array.dtype);
    if (p->out_of_memory)
        return "";
    for (size_t i = 0; i < p->arrays.count; i++) {
        const qm_array *old = &p->arrays.items[i];
        if (qm_same(old->c_type, array.c_type) && old->row == array.row &&
            old->count >= array.count && memcmp(old->data, array.data, bytes) == 0)
            return old->name;
    }
    array.name = new_name(p, role);
    p->flash_bytes += bytes;
    p->out_of_memory |= !QM_PUSH(p->arrays, array);
    return array.name;
}

static const char *define(qm_program *p, const char *role, const char *c_type, const char *bounds,
                          const char *inside)
{
    const char *name = new_name(p, role);
    /* On a 32-bit processor, each entry takes about a word. */
    for (const char *at = inside; at; at = *at ? strchr(at + 1, ',') : NULL)
        p->flash_bytes += sizeof(uint32_t);
    const char *record =
        qm_format_text(p, "static const %s %s%s = {%s};", c_type, name, bounds, inside);
    p->out_of_memory |= !QM_PUSH(p->records, record);
    return name;
}

const char *qm_add_record(qm_program *p, const char *role, const char *c_type, const char *fields)
{
    return define(p, role, c_type, "", fields);
}

const char *qm_add_record_list(qm_program *p, const char *role, const char *c_type,
                               const char *items)
{
    return define(p, role, c_type, "[]", items);
}

static const char *add_words(qm_program *p, const char *role, const int32_t *words, size_t count)
{
    return qm_add_array(p, role, (qm_array){.dtype = QM_INT32, .data = words, .count = count});
}

static const char *spell_factors(qm_program *p, const qm_requant *requant, size_t channels)
{
    if (requant->kind != QM_REQUANT_FIXED) {
        qm_use_floats(p);
        const qm_array scales = {.dtype = QM_FLOAT32, .data = requant->scale, .count = channels};
        return qm_format_text(p, ".scale = %s", qm_add_array(p, "scales", scales));
    }
    const char *multipliers = add_words(p, "multipliers", requant->multiplier, channels);
    const char *shifts = add_words(p, "shifts", requant->shift, channels);
    return qm_format_text(p, ".multiplier = %s, .shift = %s, .second_shift = %s", multipliers,
                          shifts, add_words(p, "second_shifts", requant->second_shift, channels));
}

const char *qm_add_requant(qm_program *p, const qm_requant *requant, size_t channels)
{
    static const char *const kinds[] = {[QM_REQUANT_FLOAT] = "QM_REQUANT_FLOAT",
                                        [QM_REQUANT_FIXED] = "QM_REQUANT_FIXED",
                                        [QM_REQUANT_NONE] = "QM_REQUANT_NONE"};
    const char *range = "";
    if (requant->kind != QM_REQUANT_NONE)
        range =
            qm_format_text(p, " .zero_point = %" PRId32 ", .min = %" PRId32 ", .max = %" PRId32 ",",
                           requant->zero_point, requant->min, requant->max);
    return qm_add_record(p, "requant", "qm_requant",
                         qm_format_text(p, "\n.kind = %s,%s\n%s", kinds[requant->kind], range,
                                        spell_factors(p, requant, channels)));
}
