#include "analyze/markup.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

void qm_put(FILE *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vfprintf(out, format, arguments);
    va_end(arguments);
}

/* The bytes of the printable character at the start, or 0 if there is none. */
static int character_length(const unsigned char *text)
{
    static const uint32_t least[] = {0, 0, 0xa0, 0x800, 0x10000};
    if (text[0] < 0x80)
        return text[0] == '\n' || (text[0] >= ' ' && text[0] != 0x7f);
    const int length =
        text[0] >= 0xf8 ? 0 : (text[0] >= 0xc0) * 2 + (text[0] >= 0xe0) + (text[0] >= 0xf0);
    uint32_t point = text[0] & 0x7fU >> length;
    for (int i = 1; i < length; i++) {
        if (text[i] >> 6 != 2)
            return 0;
        point = point << 6 | (text[i] & 0x3fU);
    }
    return point >= least[length] && point <= 0x10ffff && (point < 0xd800 || point > 0xdfff)
               ? length
               : 0;
}

void qm_put_text(FILE *out, const char *text)
{
    for (int length; *text; text += length ? length : 1) {
        length = character_length((const unsigned char *)text);
        if (strchr("<>&\"'", *text))
            qm_put(out, "&#%d;", *text);
        else
            qm_put(out, "%.*s", length ? length : 1, length ? text : "?");
    }
}

qm_decibels_string qm_decibels_text(double decibels)
{
    qm_decibels_string string;
    if (isfinite(decibels))
        (void)snprintf(string.text, sizeof string.text, "%.1f dB", decibels);
    else
        (void)snprintf(string.text, sizeof string.text, "%s", decibels > 0 ? "exact" : "no signal");
    return string;
}
