#include "export/codegen/spelling.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { LINE_WIDTH = 100 };

/* Those of <ctype.h> depend on the locale. */
static bool is_within(char c, char first, char last)
{
    return c >= first && c <= last;
}

static bool is_letter(char c)
{
    return is_within(c, 'a', 'z') || is_within(c, 'A', 'Z');
}

static bool is_letter_or_digit(char c)
{
    return is_letter(c) || is_within(c, '0', '9');
}

qm_spelling qm_comment_text(const char *name)
{
    qm_spelling result;
    const size_t length = strlen(name),
                 cut = length > QM_LONGEST_NAME ? length - QM_LONGEST_NAME : 0;
    (void)snprintf(result.text, sizeof result.text, "%s%.*s", cut ? "..." : "", QM_LONGEST_NAME,
                   name + cut);
    for (char *c = result.text; *c; c++)
        if (!is_letter_or_digit(*c) && !strchr(" +,-./:;=@[]|", *c))
            *c = '_';
    return result;
}

qm_spelling qm_identifier_part(const char *name, size_t length)
{
    qm_spelling result = {""};
    size_t used = 0;
    for (size_t i = 0; i < length && used + 2 <= QM_LONGEST_NAME; i++) {
        if (!is_letter_or_digit(name[i]))
            continue;
        if (used > 0 && !is_letter_or_digit(name[i - 1]))
            result.text[used++] = '_';
        result.text[used++] = (char)(is_within(name[i], 'A', 'Z') ? name[i] - 'A' + 'a' : name[i]);
    }
    return result;
}

qm_spelling qm_upper_case(const char *identifier)
{
    qm_spelling result;
    (void)snprintf(result.text, sizeof result.text, "%s", identifier);
    for (char *c = result.text; *c; c++)
        if (is_within(*c, 'a', 'z'))
            *c = (char)(*c - 'a' + 'A');
    return result;
}

bool qm_is_plain_identifier(const char *name)
{
    for (const char *c = name; *c; c++)
        if (!is_letter_or_digit(*c) && *c != '_')
            return false;
    return is_letter(name[0]) && strlen(name) <= QM_LONGEST_NAME;
}

const char *qm_c_type(qm_dtype dtype)
{
    return dtype == QM_UINT8     ? "uint8_t"
           : dtype == QM_INT8    ? "int8_t"
           : dtype == QM_INT32   ? "int32_t"
           : dtype == QM_FLOAT32 ? "float"
                                 : NULL;
}

qm_spelling qm_float_literal(float value)
{
    qm_spelling result;
    if (!isfinite(value)) {
        (void)snprintf(result.text, sizeof result.text, "(%d.0F / 0.0F)",
                       (value > 0) - (value < 0));
        return result;
    }
    char digits[24];
    (void)snprintf(digits, sizeof digits, "%.9g", value);
    (void)snprintf(result.text, sizeof result.text, "%s%sF", digits,
                   strpbrk(digits, ".e") ? "" : ".0");
    return result;
}

static qm_spelling spell_element(qm_dtype dtype, const void *data, size_t index)
{
    if (dtype == QM_FLOAT32)
        return qm_float_literal(((const float *)data)[index]);
    qm_spelling result;
    (void)snprintf(result.text, sizeof result.text, "%" PRId64, qm_load_int(dtype, data, index));
    return result;
}

void qm_print_elements(FILE *out, int indent, qm_dtype dtype, const void *data, size_t count)
{
    int column = 0;
    for (size_t i = 0; i < count; i++) {
        const qm_spelling element = spell_element(dtype, data, i);
        if (column > 0 && column + (int)strlen(element.text) + 2 > LINE_WIDTH) {
            (void)fputc('\n', out);
            column = 0;
        }
        column += fprintf(out, "%*s%s,", column > 0 ? 1 : indent, "", element.text);
    }
    (void)fputc('\n', out);
}

void qm_print_array(FILE *out, const char *c_type, const char *name, qm_dtype dtype,
                    const void *data, size_t count)
{
    (void)fprintf(out, "\nstatic const %s %s[%zu] = {\n", c_type, name, count);
    qm_print_elements(out, 4, dtype, data, count);
    (void)fputs("};\n", out);
}
