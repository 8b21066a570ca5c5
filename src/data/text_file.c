#include "data/text_file.h"

#include <errno.h>
#include <iconv.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/magic.h"

static bool starts_with(qm_bytes file, const char *mark)
{
    return file.size >= strlen(mark) && memcmp(file.data, mark, strlen(mark)) == 0;
}

static qm_status not_text(qm_text_kind kind, qm_error *err)
{
    return QM_FAIL(err, QM_ERR_FORMAT, "is not %s, which is text in UTF-8, or in UTF-16 with a BOM",
                   kind.name);
}

static qm_status copy_utf8(qm_bytes file, qm_text_kind kind, qm_arena *arena, char **out,
                           qm_error *err)
{
    static const char bom[] = "\xef\xbb\xbf";
    if (memchr(file.data, '\0', file.size))
        return not_text(kind, err);
    const size_t start = starts_with(file, bom) ? strlen(bom) : 0;
    if (!(*out = QM_NEW(arena, char, file.size + 1)))
        return QM_NOMEM(err);
    memcpy(*out, file.data + start, file.size - start);
    return QM_OK;
}

/* PowerShell's redirection writes UTF-16, and so does a spreadsheet's "Unicode text". */
static qm_status convert_utf16(qm_bytes file, qm_text_kind kind, qm_arena *arena, char **out,
                               qm_error *err)
{
    size_t room = file.size / 2 * 3;
    if (!(*out = QM_NEW(arena, char, room + 1)))
        return QM_NOMEM(err);
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "cannot convert UTF-16: %s", strerror(errno));
    char *from = (char *)file.data, *to = *out;
    const bool converted = iconv(converter, &from, &file.size, &to, &room) != (size_t)-1;
    iconv_close(converter);
    return converted && *out + strlen(*out) == to ? QM_OK : not_text(kind, err);
}

static qm_status decode(qm_bytes file, qm_text_kind kind, qm_arena *arena, char **out,
                        qm_error *err)
{
    QM_TRY(qm_refuse_known_format(file, kind.name, err));
    if (file.size > kind.most_mebibytes << 20)
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "has %zu bytes; the limit for %s is %zu MiB",
                       file.size, kind.name, kind.most_mebibytes);
    const bool is_utf16 = starts_with(file, "\xff\xfe") || starts_with(file, "\xfe\xff");
    return (is_utf16 ? convert_utf16 : copy_utf8)(file, kind, arena, out, err);
}

qm_status qm_text_file_read(const char *path, qm_text_kind kind, qm_arena *arena, char **out,
                            qm_error *err)
{
    qm_bytes file;
    QM_TRY(qm_file_map(path, &file, err));
    const qm_status status = decode(file, kind, arena, out, err);
    qm_file_unmap(&file);
    QM_TRY_AT(status, err, "%s", path);
    return QM_OK;
}

/* strtod() looks for the locale's decimal mark, so it gets the number in a form that has none. */
double qm_parse_decimal(const char *text)
{
    enum { MOST_DIGITS = 64, LARGEST_EXPONENT = 999 };
    const size_t whole = strspn(text, "0123456789"), point = text[whole] == '.';
    const size_t fraction = strspn(text + whole + point, "0123456789");
    const char *rest = text + whole + point + fraction;
    char *end = (char *)rest;
    const long exponent = *rest == 'e' || *rest == 'E' ? strtol(rest + 1, &end, 10) : 0;
    if (*end || end == rest + 1 || whole + fraction == 0 || whole + fraction > MOST_DIGITS ||
        exponent < -LARGEST_EXPONENT || exponent > LARGEST_EXPONENT)
        return NAN;
    char digits[2 * MOST_DIGITS];
    (void)snprintf(digits, sizeof digits, "%.*s%.*se%ld", (int)whole, text, (int)fraction,
                   text + whole + point, exponent - (long)fraction);
    return strtod(digits, NULL);
}
