/* Failing with a message, and passing the failure up. */
#ifndef QM_BASE_ERROR_H
#define QM_BASE_ERROR_H

#include <qmill/qmill.h>

#if defined(__MINGW32__) && !defined(__clang__) /* there, `printf` means one without %zu */
#define QM_PRINTF(format_at, first_at) __attribute__((format(gnu_printf, format_at, first_at)))
#else
#define QM_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#endif

/* All three accept a NULL `err`. A message that is too long is cut. */
void qm_error_set(qm_error *err, const char *format, ...) QM_PRINTF(2, 3);
void qm_error_append(qm_error *err, const char *format, ...) QM_PRINTF(2, 3);
/* Puts a place in front of the message: "place: message". */
void qm_error_locate(qm_error *err, const char *format, ...) QM_PRINTF(2, 3);

/* Sets the message and yields `status`. A macro, so that analyzers see which status it is. */
#define QM_FAIL(err, status, ...) (qm_error_set(err, __VA_ARGS__), (status))
#define QM_NOMEM(err) QM_FAIL(err, QM_ERR_NOMEM, "out of memory")

/* Returns from the calling function if `call` fails. */
#define QM_TRY(call)                                                                               \
    do {                                                                                           \
        const qm_status tried = (call);                                                            \
        if (tried != QM_OK)                                                                        \
            return tried;                                                                          \
    } while (0)

/* The same, after naming the place. */
#define QM_TRY_AT(call, err, ...)                                                                  \
    do {                                                                                           \
        const qm_status tried = (call);                                                            \
        if (tried != QM_OK) {                                                                      \
            qm_error_locate(err, __VA_ARGS__);                                                     \
            return tried;                                                                          \
        }                                                                                          \
    } while (0)

/* Tells the caller's callback, if there is one, and fails if it cancels. */
qm_status qm_progress_report(const qm_progress *progress, const char *stage, size_t done,
                             size_t total, qm_error *err);

#endif
