#include "target/target.h"

#include <stdlib.h>

#include "target/read.h"

const char *const qm_platform_names[QM_PLATFORMS] = {"", "fp32", "fp16", "shape_or_index"};

qm_platform qm_platform_named(const char *name)
{
    size_t index;
    const qm_status status = qm_choose(name, qm_platform_names, QM_PLATFORMS, &index, NULL);
    return status == QM_OK ? (qm_platform)index : QM_ON_TARGET;
}

static qm_status find(const char *name, qm_target *target, qm_error *err)
{
    char *end;
    const long number = strtol(name, &end, 10);
    for (const qm_builtin_target *builtin = qm_builtin_targets;
         number > 0 && !*end && builtin->name; builtin++) {
        QM_TRY(qm_read_target(builtin->name, target, err));
        if (target->info.id == number)
            return QM_OK;
        qm_arena_free(&target->arena);
        *target = (qm_target){0};
    }
    return qm_read_target(name, target, err);
}

qm_status qm_target_open(const char *name, qm_target **out, qm_error *err)
{
    *out = calloc(1, sizeof **out);
    const qm_status status = *out ? find(name, *out, err) : QM_NOMEM(err);
    if (status != QM_OK) {
        qm_target_free(*out);
        *out = NULL;
    }
    return status;
}

/* A table has no activations, so it is weight-only in either mode. */
static bool grants(const qm_config *config, const qm_weights_request *request)
{
    const qm_format *weight = &config->weight;
    return config->mode == (qm_same(request->op, "Gather") ? QM_MODE_WEIGHT_ONLY : request->mode) &&
           (int)qm_dtype_bits(weight->dtype) == request->bits &&
           qm_dtype_is_float(weight->dtype) == request->is_float &&
           (weight->block == request->block ||
            (weight->block == QM_ANY_BLOCK && request->block > 0));
}

const qm_config *qm_config_for_weights(const qm_target *target, const qm_weights_request *request)
{
    for (size_t i = 0; i < target->offers.count; i++) {
        const qm_offer *offer = &target->offers.items[i];
        for (size_t c = 0; c < offer->config_count; c++)
            if (grants(&offer->configs[c], request) &&
                qm_pattern_names(&offer->pattern, request->op))
                return &offer->configs[c];
    }
    return NULL;
}

bool qm_target_equal(const qm_target *a, const qm_target *b)
{
    return a == b || (qm_same(a->info.name, b->info.name) && qm_same(a->info.yaml, b->info.yaml));
}

void qm_target_free(qm_target *target)
{
    if (target)
        qm_arena_free(&target->arena);
    free(target);
}
