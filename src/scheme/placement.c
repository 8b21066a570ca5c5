#include "scheme/placement.h"

#include <stdlib.h>

#include "base/text.h"

const char *const qm_mode_names[] = {"static", "dynamic", "weight-only"};
const char *const qm_placement_keys[] = {
    "rounding", "requantize", "multiplier_bits", "add", "reciprocal", "export", "mode", "platform"};

static const char *const truths[] = {"false", "true"};

static const struct {
    const char *const *names;
    size_t count;
} choices[QM_PLACEMENT_KEYS] = {
    [QM_KEY_ROUNDING] = {qm_rounding_names, QM_ROUNDING_COUNT},
    [QM_KEY_REQUANTIZE] = {qm_requant_rule_names, QM_RULE_COUNT},
    [QM_KEY_ADD] = {qm_add_rule_names, QM_ADD_RULE_COUNT},
    [QM_KEY_RECIPROCAL] = {truths, QM_COUNT(truths)},
    [QM_KEY_EXPORT] = {qm_export_format_names, QM_EXPORT_FORMAT_COUNT},
    [QM_KEY_MODE] = {qm_mode_names, QM_COUNT(qm_mode_names)},
};

static qm_status read_multiplier_bits(const char *value, int *out, qm_error *err)
{
    char *end;
    const long bits = strtol(value, &end, 10);
    if (*end || bits < 2 || bits > QM_MULTIPLIER_BITS)
        return QM_FAIL(err, QM_ERR_FORMAT, "a multiplier has 2 to %d bits", QM_MULTIPLIER_BITS);
    *out = (int)bits;
    return QM_OK;
}

qm_status qm_placement_set(qm_placement *placement, size_t key, const char *value, qm_error *err)
{
    qm_arithmetic *arithmetic = &placement->arithmetic;
    size_t choice = 0;
    if (choices[key].names)
        QM_TRY(qm_choose(value, choices[key].names, choices[key].count, &choice, err));
    switch (key) {
    case QM_KEY_ROUNDING:
        arithmetic->rounding = (qm_rounding)choice;
        break;
    case QM_KEY_REQUANTIZE:
        arithmetic->requantize = (qm_requant_rule)choice;
        break;
    case QM_KEY_MULTIPLIER_BITS:
        return read_multiplier_bits(value, &arithmetic->multiplier_bits, err);
    case QM_KEY_ADD:
        arithmetic->add = (qm_add_rule)choice;
        break;
    case QM_KEY_RECIPROCAL:
        arithmetic->reciprocal = choice == 1;
        break;
    case QM_KEY_EXPORT:
        placement->export = (qm_export_format)choice;
        break;
    case QM_KEY_MODE:
        placement->mode = (qm_mode)choice;
        break;
    default:
        placement->platform = value;
    }
    return QM_OK;
}

const char *qm_placement_text(const qm_placement *placement, qm_arena *arena)
{
    const qm_arithmetic *arithmetic = &placement->arithmetic;
    const size_t values[QM_KEY_PLATFORM] = {
        arithmetic->rounding, arithmetic->requantize, (size_t)arithmetic->multiplier_bits,
        arithmetic->add,      arithmetic->reciprocal, placement->export,
        placement->mode};
    const char *text = qm_arena_printf(arena, "platform=%s", placement->platform);
    for (size_t key = 0; text && key < QM_COUNT(values); key++) {
        if (values[key] == 0 && key > QM_KEY_REQUANTIZE)
            continue;
        text = choices[key].names
                   ? qm_arena_printf(arena, "%s %s=%s", text, qm_placement_keys[key],
                                     choices[key].names[values[key]])
                   : qm_arena_printf(arena, "%s %s=%zu", text, qm_placement_keys[key], values[key]);
    }
    return text;
}
