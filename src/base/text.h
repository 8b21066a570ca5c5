/* Comparing names, and suggesting the one that was meant. */
#ifndef QM_BASE_TEXT_H
#define QM_BASE_TEXT_H

#include <string.h>

#include "base/error.h"

static inline bool qm_same(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

/* Finds the candidate nearest to a mistyped name. Start with {.typed = name}. */
typedef struct {
    const char *typed, *best;
    size_t distance;
} qm_suggestion;

void qm_suggestion_offer(qm_suggestion *suggestion, const char *candidate);
/* Appends "; did you mean 'x'?" if a candidate was near enough. */
void qm_suggestion_append(const qm_suggestion *suggestion, qm_error *err);

/* Finds `word` among `names`. If it is not there, the message lists them. */
qm_status qm_choose(const char *word, const char *const *names, size_t count, size_t *index,
                    qm_error *err);

#endif
