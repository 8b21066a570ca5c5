#include "analyze/charts.h"

#include <math.h>

#include "analyze/markup.h"

enum { WIDTH = 960, HEIGHT = 300, LEFT = 52, RIGHT = 12, TOP = 12, BOTTOM = 28, DB_STEP = 10 };

typedef struct {
    double low, high; /* decibels */
    size_t count;
} frame;

static frame frame_of(const qm_comparison *comparison)
{
    const double lowest = -20, highest = 80;
    double low = highest - DB_STEP, high = lowest;
    for (size_t i = 0; i < comparison->layer_count; i++) {
        const double figures[] = {comparison->layers[i]->sqnr_db,
                                  comparison->layers[i]->own_sqnr_db};
        for (size_t k = 0; k < QM_COUNT(figures); k++) {
            low = fmin(low, figures[k]);
            high = isfinite(figures[k]) ? fmax(high, figures[k]) : high;
        }
    }
    low = floor(fmax(low - 2, lowest) / DB_STEP) * DB_STEP;
    return (frame){low, fmax(ceil(fmin(high, highest) / DB_STEP) * DB_STEP, low + DB_STEP),
                   comparison->layer_count};
}

static double x_of(const frame *f, size_t index)
{
    return LEFT + (WIDTH - LEFT - RIGHT) * ((double)index + 0.5) / (double)f->count;
}

static double y_of(const frame *f, double decibels)
{
    const double share = (fmin(fmax(decibels, f->low), f->high) - f->low) / (f->high - f->low);
    return HEIGHT - BOTTOM - (HEIGHT - BOTTOM - TOP) * share;
}

static void put_axes(FILE *out, const frame *f)
{
    for (int decibels = (int)f->low; decibels <= (int)f->high; decibels += DB_STEP)
        qm_put(out,
               "<path class=\"rule\" d=\"M%d %.1fH%d\"/><text x=\"%d\" y=\"%.1f\" "
               "text-anchor=\"end\">%d dB</text>\n",
               LEFT, y_of(f, decibels), WIDTH - RIGHT, LEFT - 6, y_of(f, decibels) + 4, decibels);
    qm_put(out,
           "<text x=\"%d\" y=\"%d\">input</text><text x=\"%d\" y=\"%d\" text-anchor=\"middle\">%zu "
           "tensors, in running order</text><text x=\"%d\" y=\"%d\" "
           "text-anchor=\"end\">output</text>\n",
           LEFT, HEIGHT - 4, WIDTH / 2, HEIGHT - 4, f->count, WIDTH - RIGHT, HEIGHT - 4);
}

static void put_dot(FILE *out, const frame *f, size_t index, const qm_layer_report *layer,
                    double radius)
{
    qm_put(out, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"%.1f\"><title>", x_of(f, index),
           y_of(f, layer->own_sqnr_db), radius);
    qm_put_text(out, qm_layer_title(layer));
    qm_put(out, "\n%s by itself, %s in all</title></circle>\n",
           qm_decibels_text(layer->own_sqnr_db).text, qm_decibels_text(layer->sqnr_db).text);
}

static size_t rank_of(const qm_layer_report *layer, const qm_layer_report *const *marked,
                      size_t count)
{
    size_t rank = 0;
    while (rank < count && marked[rank] != layer)
        rank++;
    return rank;
}

void qm_put_error_chart(FILE *out, const qm_comparison *comparison,
                        const qm_layer_report *const *marked, size_t marked_count)
{
    enum { CROWDED = 300, LABEL_WIDTH = 9 };
    const frame f = frame_of(comparison);
    qm_put(out,
           "<svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"Signal to noise by layer\">\n",
           WIDTH, HEIGHT);
    put_axes(out, &f);
    qm_put(out, "<polyline class=\"sum\" fill=\"none\" stroke=\"currentColor\" "
                "stroke-width=\"1.6\" stroke-linejoin=\"round\" points=\"");
    for (size_t i = 0; i < f.count; i++)
        qm_put(out, "%.1f,%.1f ", x_of(&f, i), y_of(&f, comparison->layers[i]->sqnr_db));
    qm_put(out, "\"/>\n<g class=\"own\" fill=\"currentColor\">\n");
    for (size_t i = 0; i < f.count; i++) {
        const qm_layer_report *layer = comparison->layers[i];
        const bool is_marked = rank_of(layer, marked, marked_count) < marked_count;
        put_dot(out, &f, i, layer, is_marked ? 4.5 : f.count > CROWDED ? 1.2 : 2.5);
    }
    double free_from = 0; /* where the next number has room */
    for (size_t i = 0; i < f.count; i++) {
        const size_t rank = rank_of(comparison->layers[i], marked, marked_count);
        if (rank == marked_count)
            continue;
        const double x = fmax(x_of(&f, i), free_from);
        qm_put(out, "<text class=\"rank\" x=\"%.1f\" y=\"%.1f\">%zu</text>\n", x,
               y_of(&f, comparison->layers[i]->own_sqnr_db) - 8, rank + 1);
        free_from = x + LABEL_WIDTH;
    }
    qm_put(out, "</g></svg>\n");
}

typedef enum { CODED, CLIPPED, UNNOTICED, BIN_KINDS } bin_kind;

static bin_kind kind_of_bin(const qm_layer_detail *layer, int bin)
{
    const double place = (bin - QM_SIDE_BINS + 0.5) / (QM_SHOWN_BINS - 2 * QM_SIDE_BINS),
                 value = layer->report.low + place * (layer->report.high - layer->report.low);
    if (place > 0 && place < 1)
        return CODED;
    return value < layer->counted.min || value > layer->counted.max ? UNNOTICED : CLIPPED;
}

void qm_put_histogram(FILE *out, const qm_layer_detail *layer)
{
    enum { BAR = 3, TALLEST = 80, CAPTION = 18 };
    static const char *const styles[BIN_KINDS] = {"sum", "bad", "soft"};
    double most = 1;
    for (size_t i = 0; i < QM_SHOWN_BINS; i++)
        most = fmax(most, (double)layer->bins[i]);
    qm_put(out,
           "<svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"Histogram of the values\">"
           "<path class=\"rule\" d=\"M0 %dH%d\"/>",
           QM_SHOWN_BINS * BAR, TALLEST + CAPTION, TALLEST, QM_SHOWN_BINS * BAR);
    for (bin_kind kind = CODED; kind < BIN_KINDS; kind++) {
        qm_put(out, "<path class=\"%s\" fill=\"currentColor\" d=\"", styles[kind]);
        for (int i = 0; i < QM_SHOWN_BINS; i++)
            if (layer->bins[i] && kind_of_bin(layer, i) == kind)
                qm_put(out, "M%d %dv-%.1fh%dV%dz", i * BAR, TALLEST,
                       TALLEST * log1p((double)layer->bins[i]) / log1p(most), BAR, TALLEST);
        qm_put(out, "\"/>");
    }
    for (int end = 0; end < 2; end++) {
        const int x = (end ? QM_SHOWN_BINS - QM_SIDE_BINS : QM_SIDE_BINS) * BAR;
        qm_put(out,
               "<path stroke=\"currentColor\" stroke-dasharray=\"3 3\" d=\"M%d 0V%d\"/>"
               "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">%.3g</text>",
               x, TALLEST + 3, x, TALLEST + CAPTION - 2,
               end ? layer->report.high : layer->report.low);
    }
    qm_put(out, "</svg>\n");
}
