/* The rules that some nodes break, in words. */
#ifndef QM_ANALYZE_CONFORMANCE_FINDINGS_H
#define QM_ANALYZE_CONFORMANCE_FINDINGS_H

#include "base/memory.h"
#include "base/text.h"

enum { QM_MOST_FINDINGS = 32 };

typedef struct {
    qm_arena *arena;
    const char *texts[QM_MOST_FINDINGS]; /* NULL where there was no memory */
    size_t count;
} qm_findings;

#define QM_FIND(findings, ...)                                                                     \
    qm_add_finding(findings, qm_arena_printf((findings)->arena, __VA_ARGS__))

/* Two inputs often break the same rule. It is said once. */
static inline void qm_add_finding(qm_findings *findings, const char *text)
{
    for (size_t i = 0; text && i < findings->count; i++)
        if (findings->texts[i] && qm_same(findings->texts[i], text))
            return;
    if (findings->count < QM_MOST_FINDINGS)
        findings->texts[findings->count++] = text;
}

#endif
