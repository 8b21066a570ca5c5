#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

QM_PRINTF(3, 0)
static void format_at(qm_error *err, size_t offset, const char *format, va_list arguments)
{
    (void)vsnprintf(err->message + offset, sizeof err->message - offset, format, arguments);
}

void qm_error_set(qm_error *err, const char *format, ...)
{
    if (!err)
        return;
    va_list arguments;
    va_start(arguments, format);
    format_at(err, 0, format, arguments);
    va_end(arguments);
}

void qm_error_append(qm_error *err, const char *format, ...)
{
    if (!err)
        return;
    va_list arguments;
    va_start(arguments, format);
    format_at(err, strlen(err->message), format, arguments);
    va_end(arguments);
}

void qm_error_locate(qm_error *err, const char *format, ...)
{
    if (!err)
        return;
    const qm_error cause = *err;
    va_list arguments;
    va_start(arguments, format);
    format_at(err, 0, format, arguments);
    va_end(arguments);
    qm_error_append(err, ": %s", cause.message);
}

qm_status qm_progress_report(const qm_progress *progress, const char *stage, size_t done,
                             size_t total, qm_error *err)
{
    if (progress && progress->report && !progress->report(progress->user, stage, done, total))
        return QM_FAIL(err, QM_ERR_CANCELLED, "cancelled");
    return QM_OK;
}
