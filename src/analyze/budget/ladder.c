#include "analyze/budget/ladder.h"

#include <stdlib.h>

/* Of a part's time, what it adds to give it 8-bit weights, or float ones once it is wide. */
static const double minor_share = 0.1;
/* Of the noise of 4-bit weights, what remains with 8. */
static const double byte_share = 1.0 / 256;

static qm_width width_for(const qm_sources *sources, size_t part, qm_width width)
{
    return width == QM_WIDTH_WIDE && !sources->parts.items[part].can_widen ? QM_WIDTH_FLOAT : width;
}

void qm_climb(const qm_sources *sources, const qm_rung *rung, qm_width *widths)
{
    for (size_t i = 0; i < rung->source->part_count; i++)
        widths[rung->source->parts[i]] |= width_for(sources, rung->source->parts[i], rung->width);
}

static double share_left(const qm_sources *all, const qm_noise_source *source,
                         const qm_width *widths)
{
    if (source->of_weights) {
        const qm_width width = widths[source->parts[0]];
        const bool is_wide =
            width & QM_WIDTH_WIDE && all->parts.items[source->parts[0]].widens_weights;
        return is_wide || width & QM_WIDTH_FLOAT ? 0
               : width & QM_WIDTH_BYTE_WEIGHTS   ? byte_share
                                                 : 1;
    }
    for (size_t i = 0; i < source->part_count; i++)
        if (!(widths[source->parts[i]] & (QM_WIDTH_WIDE | QM_WIDTH_FLOAT)))
            return 1;
    return 0;
}

static double extra_time(const qm_part_facts *part, qm_width width)
{
    const double share = width & QM_WIDTH_FLOAT
                             ? 1
                             : (width & QM_WIDTH_WIDE ? 1 - minor_share : 0) +
                                   (width & QM_WIDTH_BYTE_WEIGHTS ? minor_share / 2 : 0);
    return share * (part->time + 1);
}

typedef struct {
    const qm_sources *sources;
    qm_width *widths, *tried;
    double *harm;  /* of each source, where the outputs that are worst by now count most */
    double *noise; /* of each output */
} climber;

static void weigh_sources(const climber *c)
{
    const qm_sources *all = c->sources;
    memset(c->noise, 0, all->output_count * sizeof *c->noise);
    for (size_t i = 0; i < all->sources.count; i++)
        for (size_t o = 0; o < all->output_count; o++)
            c->noise[o] +=
                share_left(all, &all->sources.items[i], c->widths) * all->sources.items[i].noise[o];
    for (size_t i = 0; i < all->sources.count; i++) {
        c->harm[i] = 0;
        for (size_t o = 0; o < all->output_count; o++)
            c->harm[i] += all->sources.items[i].noise[o] * c->noise[o];
    }
}

/* The harm that the rung removes for each unit of time. It sets the rung's time. */
static double worth_of(const climber *c, qm_rung *rung)
{
    const qm_sources *all = c->sources;
    memcpy(c->tried, c->widths, all->parts.count * sizeof *c->tried);
    qm_climb(all, rung, c->tried);
    bool keeps_a_layer = false;
    for (size_t i = 0; i < all->parts.count; i++) {
        const qm_part_facts *part = &all->parts.items[i];
        keeps_a_layer |= part->is_layer && !(c->tried[i] & QM_WIDTH_FLOAT);
        if (c->tried[i] != c->widths[i])
            rung->time += extra_time(part, c->tried[i]) - extra_time(part, c->widths[i]);
    }
    double gain = 0;
    for (size_t i = 0; keeps_a_layer && i < all->sources.count; i++)
        gain += c->harm[i] * (share_left(all, &all->sources.items[i], c->widths) -
                              share_left(all, &all->sources.items[i], c->tried));
    return gain > 0 ? gain / rung->time : 0;
}

static qm_width cure_for(const qm_sources *all, const qm_noise_source *source, double left)
{
    const qm_part_facts *part = &all->parts.items[source->parts[0]];
    if (source->of_weights && part->has_narrow_weights && left == 1)
        return QM_WIDTH_BYTE_WEIGHTS;
    return !source->of_weights || part->widens_weights ? QM_WIDTH_WIDE : QM_WIDTH_FLOAT;
}

static qm_rung best_rung(const climber *c)
{
    const qm_sources *all = c->sources;
    qm_rung best = {0};
    double most = 0;
    weigh_sources(c);
    for (const qm_noise_source *source = all->sources.items;
         source < all->sources.items + all->sources.count; source++) {
        const double left = share_left(all, source, c->widths);
        if (left == 0)
            continue;
        qm_rung rung = {source, .width = cure_for(all, source, left)};
        const double worth = worth_of(c, &rung);
        if (worth > most) {
            most = worth;
            best = rung;
        }
    }
    return best;
}

qm_status qm_ladder_up(qm_sources *sources, qm_ladder *out, qm_error *err)
{
    qm_arena *arena = &sources->arena;
    const climber c = {sources, QM_NEW(arena, qm_width, sources->parts.count),
                       QM_NEW(arena, qm_width, sources->parts.count),
                       QM_NEW(arena, double, sources->sources.count),
                       QM_NEW(arena, double, sources->output_count)};
    *out = (qm_ladder){QM_NEW(arena, qm_rung, 2 * sources->sources.count), 0};
    if (!c.widths || !c.tried || !c.harm || !c.noise || !out->rungs)
        return QM_NOMEM(err);
    for (qm_rung rung; sources->sources.count > 0 && (rung = best_rung(&c)).source;) {
        out->rungs[out->count++] = rung;
        qm_climb(sources, &rung, c.widths);
    }
    return QM_OK;
}

typedef struct {
    double harm; /* for each weight */
    size_t source;
} ranking;

static int by_harm(const void *a, const void *b)
{
    const ranking *x = a, *y = b;
    if (x->harm != y->harm)
        return x->harm < y->harm ? -1 : 1;
    return x->source < y->source ? -1 : 1;
}

qm_status qm_ladder_down(qm_sources *sources, qm_ladder *out, qm_error *err)
{
    const size_t count = sources->sources.count;
    ranking *ranks = QM_NEW(&sources->arena, ranking, count);
    *out = (qm_ladder){QM_NEW(&sources->arena, qm_rung, count), count};
    if (!ranks || !out->rungs)
        return QM_NOMEM(err);
    for (size_t i = 0; i < count; i++) {
        const qm_noise_source *source = &sources->sources.items[i];
        ranks[i].source = i;
        for (size_t o = 0; o < sources->output_count; o++)
            ranks[i].harm +=
                source->noise[o] / (double)sources->parts.items[source->parts[0]].weights;
    }
    qsort(ranks, count, sizeof *ranks, by_harm);
    for (size_t i = 0; i < count; i++)
        out->rungs[i] =
            (qm_rung){&sources->sources.items[ranks[i].source], QM_WIDTH_NARROW_WEIGHTS, 0};
    return QM_OK;
}
