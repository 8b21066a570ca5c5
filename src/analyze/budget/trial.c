#include "analyze/budget/trial.h"

#include "analyze/best.h"
#include "target/amend.h"

static qm_status write_recipe(qm_trial *trial, const qm_recipe *base, const qm_sources *sources,
                              const qm_width *widths, qm_arena *arena, qm_error *err)
{
    static const struct {
        qm_width width;
        const char *key, *value;
    } spellings[] = {{QM_WIDTH_NARROW_WEIGHTS, "weight_bits", "4"},
                     {QM_WIDTH_BYTE_WEIGHTS, "weight_bits", "8"},
                     {QM_WIDTH_WIDE, "activation_bits", "16"},
                     {QM_WIDTH_FLOAT, "platform", "fp32"}};
    qm_amendment *lines = QM_NEW(arena, qm_amendment, sources->parts.count * QM_COUNT(spellings));
    size_t count = 0;
    if (!lines)
        return QM_NOMEM(err);
    for (size_t i = 0; i < sources->parts.count; i++) {
        const qm_part_facts *part = &sources->parts.items[i];
        const qm_width width = widths[i] & QM_WIDTH_FLOAT ? QM_WIDTH_FLOAT : widths[i];
        for (size_t k = 0; k < QM_COUNT(spellings); k++)
            if (width & spellings[k].width)
                lines[count++] = (qm_amendment){part->names, part->name_count, spellings[k].key,
                                                spellings[k].value};
    }
    return qm_recipe_amend(base, lines, count, arena, &trial->recipe, err);
}

qm_status qm_trial_run(qm_trial *trial, const qm_quantize_job *job, const qm_sources *sources,
                       const qm_width *widths, qm_arena *arena, qm_error *err)
{
    qm_quantize_options options = *job->options;
    qm_quantize_job own = *job;
    qm_recipe *recipe;
    *trial = (qm_trial){0};
    QM_TRY(write_recipe(trial, options.recipe, sources, widths, arena, err));
    QM_TRY(qm_recipe_parse("the budget's recipe",
                           (qm_bytes){(const uint8_t *)trial->recipe, strlen(trial->recipe)},
                           &recipe, err));
    options.recipe = recipe;
    own.options = &options;
    const qm_status status =
        qm_quantize_with_care(&own, &trial->module, &trial->report, arena, err);
    qm_recipe_free(recipe);
    return status;
}
