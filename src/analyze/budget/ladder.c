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

static size_t parts_changed(const qm_rung *rung)
{
    return rung->width & (QM_WIDTH_WIDE | QM_WIDTH_FLOAT) ? rung->source->part_count : 1;
}

void qm_climb(const qm_sources *sources, const qm_rung *rung, qm_width *widths)
{
    for (size_t i = 0; i < parts_changed(rung); i++)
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

/* An item of a part's list of sources. */
typedef struct mention {
    size_t source;
    const struct mention *next;
} mention;

typedef struct {
    const qm_sources *sources;
    const mention **sources_of; /* by part */
    qm_width *widths, *tried;   /* the same, but while a rung is weighed */
    size_t layers;              /* that are still quantized */
    double *harm;  /* of each source, where the outputs that are worst by now count most */
    double *noise; /* of each output */
} climber;

static bool link_sources(const climber *c, qm_arena *arena)
{
    for (size_t i = 0; i < c->sources->sources.count; i++) {
        const qm_noise_source *source = &c->sources->sources.items[i];
        mention *links = QM_NEW(arena, mention, source->part_count);
        if (!links)
            return false;
        for (size_t k = 0; k < source->part_count; k++) {
            links[k] = (mention){i, c->sources_of[source->parts[k]]};
            c->sources_of[source->parts[k]] = &links[k];
        }
    }
    return true;
}

static bool is_quantized_layer(const climber *c, size_t part)
{
    return c->sources->parts.items[part].is_layer && !(c->tried[part] & QM_WIDTH_FLOAT);
}

static double harm_around(const climber *c, size_t part)
{
    double harm = 0;
    for (const mention *l = c->sources_of[part]; l; l = l->next)
        harm += c->harm[l->source] *
                share_left(c->sources, &c->sources->sources.items[l->source], c->tried);
    return harm;
}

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

/* The harm that the rung removes for each unit of time. It sets the rung's cost. */
static double worth_of(const climber *c, qm_rung *rung)
{
    const size_t *parts = rung->source->parts;
    size_t layers = c->layers;
    double gain = 0;
    for (size_t i = 0; i < parts_changed(rung); i++) {
        const size_t part = parts[i];
        const qm_part_facts *facts = &c->sources->parts.items[part];
        const double before = harm_around(c, part);
        layers -= is_quantized_layer(c, part);
        c->tried[part] |= width_for(c->sources, part, rung->width);
        layers += is_quantized_layer(c, part);
        gain += before - harm_around(c, part);
        rung->cost += extra_time(facts, c->tried[part]) - extra_time(facts, c->widths[part]);
    }
    for (size_t i = 0; i < parts_changed(rung); i++)
        c->tried[parts[i]] = c->widths[parts[i]];
    return layers > 0 && gain > 0 ? gain / rung->cost : 0;
}

static qm_width cure_for(const qm_sources *all, const qm_noise_source *source, double left)
{
    const qm_part_facts *part = &all->parts.items[source->parts[0]];
    if (source->of_weights && part->can_take_bytes && left == 1)
        return QM_WIDTH_BYTE_WEIGHTS;
    return !source->of_weights || part->widens_weights ? QM_WIDTH_WIDE : QM_WIDTH_FLOAT;
}

static qm_rung best_rung(climber *c)
{
    const qm_sources *all = c->sources;
    qm_rung best = {0};
    double most = 0;
    memcpy(c->tried, c->widths, all->parts.count * sizeof *c->tried);
    c->layers = 0;
    for (size_t part = 0; part < all->parts.count; part++)
        c->layers += is_quantized_layer(c, part);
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
    climber c = {sources,
                 .sources_of = QM_NEW(arena, const mention *, sources->parts.count),
                 .widths = QM_NEW(arena, qm_width, sources->parts.count),
                 .tried = QM_NEW(arena, qm_width, sources->parts.count),
                 .harm = QM_NEW(arena, double, sources->sources.count),
                 .noise = QM_NEW(arena, double, sources->output_count)};
    *out = (qm_ladder){QM_NEW(arena, qm_rung, 2 * sources->sources.count), 0};
    if (!c.sources_of || !c.widths || !c.tried || !c.harm || !c.noise || !out->rungs ||
        !link_sources(&c, arena))
        return QM_NOMEM(err);
    for (qm_rung rung; sources->sources.count > 0 && (rung = best_rung(&c)).source;) {
        out->rungs[out->count++] = rung;
        qm_climb(sources, &rung, c.widths);
    }
    return QM_OK;
}

typedef struct {
    qm_rung rung;
    double harm; /* for each weight */
} ranking;

static int by_harm(const void *a, const void *b)
{
    const ranking *x = a, *y = b;
    if (x->harm != y->harm)
        return x->harm < y->harm ? -1 : 1;
    return x->rung.source < y->rung.source ? -1 : 1;
}

qm_status qm_ladder_down(qm_sources *sources, qm_ladder *out, qm_error *err)
{
    const size_t count = sources->sources.count;
    ranking *ranks = QM_NEW(&sources->arena, ranking, count);
    *out = (qm_ladder){QM_NEW(&sources->arena, qm_rung, count), count};
    if (!ranks || !out->rungs)
        return QM_NOMEM(err);
    for (size_t i = 0; i < count; i++) {
        qm_rung rung = {&sources->sources.items[i], .width = QM_WIDTH_NARROW_WEIGHTS};
        for (size_t o = 0; o < sources->output_count; o++)
            rung.cost += rung.source->noise[o];
        ranks[i] = (ranking){rung, rung.cost /
                                       (double)sources->parts.items[rung.source->parts[0]].weights};
    }
    qsort(ranks, count, sizeof *ranks, by_harm);
    for (size_t i = 0; i < count; i++)
        out->rungs[i] = ranks[i].rung;
    return QM_OK;
}
