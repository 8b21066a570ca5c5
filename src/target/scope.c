#include "target/scope.h"

#include <stdlib.h>

#include "target/offers.h"

static qm_status make_offer(const qm_custom_pattern *pattern, qm_offer *offer, qm_arena *arena,
                            qm_error *err)
{
    if (!pattern->match || !pattern->build)
        return QM_FAIL(err, QM_ERR_ARGUMENT, "`%s` is NULL", pattern->match ? "build" : "match");
    offer->name = qm_arena_string(arena, pattern->match);
    offer->origin = "a builder";
    offer->build = pattern->build;
    offer->user = pattern->user;
    return offer->name ? qm_parse_known_pattern(offer->name, &offer->pattern, err) : QM_NOMEM(err);
}

static qm_status fill(qm_pattern_scope *scope, qm_offers outer, const qm_custom_pattern *patterns,
                      size_t count, qm_error *err)
{
    qm_offer *list = QM_NEW(&scope->arena, qm_offer, count + outer.count);
    if (!list)
        return QM_NOMEM(err);
    scope->offers = (qm_offers){list, count + outer.count};
    for (size_t i = 0; i < count; i++)
        QM_TRY_AT(make_offer(&patterns[i], list++, &scope->arena, err), err, "patterns[%zu]", i);
    for (size_t i = 0; i < outer.count; i++) {
        const qm_offer *offer = &outer.items[i];
        QM_TRY(make_offer(&(qm_custom_pattern){offer->name, offer->build, offer->user}, list++,
                          &scope->arena, err));
    }
    return QM_OK;
}

qm_status qm_scope_open(const qm_pattern_scope *outer, const qm_custom_pattern *patterns,
                        size_t count, qm_pattern_scope **out, qm_error *err)
{
    *out = calloc(1, sizeof **out);
    const qm_status status =
        *out ? fill(*out, outer ? outer->offers : (qm_offers){0}, patterns, count, err)
             : QM_NOMEM(err);
    if (status != QM_OK) {
        qm_pattern_scope_free(*out);
        *out = NULL;
    }
    return status;
}

void qm_pattern_scope_free(qm_pattern_scope *scope)
{
    if (scope)
        qm_arena_free(&scope->arena);
    free(scope);
}
