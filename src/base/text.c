#include "base/text.h"

#include "base/memory.h"

enum { LONGEST = 64 };

static int lower(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

/* Edits, a swap of neighbours being one, blind to case. It looks at LONGEST bytes from where the
 * two first differ, since the names of nodes often share a long path. */
static size_t distance(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    const size_t a_length = strnlen(a, LONGEST), b_length = strnlen(b, LONGEST);
    uint8_t table[LONGEST + 1][LONGEST + 1] = {0};
    for (size_t j = 0; j <= b_length; j++)
        table[0][j] = (uint8_t)j;
    for (size_t i = 0; i < a_length; i++) {
        table[i + 1][0] = (uint8_t)(i + 1);
        for (size_t j = 0; j < b_length; j++) {
            int least = table[i][j] + (lower(a[i]) != lower(b[j]));
            least = QM_MIN(least, QM_MIN(table[i][j + 1], table[i + 1][j]) + 1);
            if (i > 0 && j > 0 && lower(a[i]) == lower(b[j - 1]) && lower(a[i - 1]) == lower(b[j]))
                least = QM_MIN(least, table[i - 1][j - 1] + 1);
            table[i + 1][j + 1] = (uint8_t)least;
        }
    }
    return table[a_length][b_length];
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
    if (!err) /* the search for the nearest name is slow */
        return QM_ERR_FORMAT;
    qm_suggestion suggestion = {.typed = word};
    qm_error_set(err, "'%s' is not one of", word);
    for (size_t i = 0; i < count; i++) {
        qm_error_append(err, "%s %s", i ? "," : "", names[i]);
        qm_suggestion_offer(&suggestion, names[i]);
    }
    qm_suggestion_append(&suggestion, err);
    return QM_ERR_FORMAT;
}
