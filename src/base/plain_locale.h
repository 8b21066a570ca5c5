/* Setting the caller's locale aside in this thread, so that numbers are written with a point and
 * globs match bytes. It is all inline because the runtime, which builds for Windows, has no use
 * for it. */
#ifndef QM_BASE_PLAIN_LOCALE_H
#define QM_BASE_PLAIN_LOCALE_H

#include <locale.h>

#include "base/error.h"

/* After a success, give *callers to qm_plain_locale_end(). */
static inline qm_status qm_plain_locale_begin(locale_t *callers, qm_error *err)
{
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return QM_NOMEM(err);
    *callers = uselocale(plain);
    return QM_OK;
}

static inline void qm_plain_locale_end(locale_t callers)
{
    freelocale(uselocale(callers));
}

#endif
