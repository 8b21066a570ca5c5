#include "base/text.h"

#include "base/memory.h"

enum { LONGEST = 64 };

static int lower(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

/* Levenshtein distance, blind to case, over LONGEST bytes from where the two first differ: the
 * names of nodes often share a long path. */
static size_t distance(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    const size_t a_length = strnlen(a, LONGEST), b_length = strnlen(b, LONGEST);
    size_t row[LONGEST + 1] = {0};
    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (size_t i = 0; i < a_length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b_length; j++) {
            const size_t replaced = diagonal + (lower(a[i]) != lower(b[j]));
            const size_t shifted = QM_MIN(row[j], row[j + 1]) + 1;
            diagonal = row[j + 1];
            row[j + 1] = QM_MIN(replaced, shifted);
        }
    }
    return row[b_length];
}

void qm_suggestion_offer(qm_suggestion *suggestion, const char *candidate)
{
    const size_t apart = distance(suggestion->typed, candidate);
    if (!suggestion->best || apart < suggestion->distance) {
        suggestion->best = candidate;
        suggestion->distance = apart;
    }
}

void qm_suggestion_append(const qm_suggestion *suggestion, qm_error *err)
{
    if (suggestion->best && suggestion->distance <= 1 + strlen(suggestion->typed) / 3)
        qm_error_append(err, "; did you mean '%s'?", suggestion->best);
}

qm_status qm_choose(const char *word, const char *const *names, size_t count, size_t *index,
                    qm_error *err)
{
    for (*index = 0; *index < count; ++*index)
        if (qm_same(word, names[*index]))
            return QM_OK;
    qm_suggestion suggestion = {.typed = word};
    qm_error_set(err, "'%s' is not one of", word);
    for (size_t i = 0; i < count; i++) {
        qm_error_append(err, "%s %s", i ? "," : "", names[i]);
        qm_suggestion_offer(&suggestion, names[i]);
    }
    qm_suggestion_append(&suggestion, err);
    return QM_ERR_FORMAT;
}
