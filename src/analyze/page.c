#include "analyze/page.h"

#include <math.h>
#include <stdlib.h>

#include "analyze/charts.h"
#include "analyze/compare.h"
#include "analyze/markup.h"
#include "base/memory_stream.h"
#include "base/plain_locale.h"
#include "target/amend.h"

enum { WORST_SHOWN = 6, WORST_RAISED = 3 };

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none';"
    "style-src 'unsafe-inline'\">\n"
    "<title>qmill compare</title>\n<style>\n"
    ":root{color-scheme:light dark;--ink:#1c2128;--soft:#59636e;--line:#d5dae0;--card:#f6f8fa;"
    "--paper:#fff;--sum:#0b62c4;--own:#b85c00;--good:#1a7f37;--bad:#cf222e}\n"
    "@media(prefers-color-scheme:dark){:root{--ink:#e6edf3;--soft:#9ba5b0;--line:#39414b;"
    "--card:#171c23;--paper:#0e1116;--sum:#5aa7ff;--own:#f0a04b;--good:#4cc266;--bad:#ff7b72}}\n"
    "body{font:15px/1.5 system-ui,sans-serif;color:var(--ink);background:var(--paper);"
    "max-width:960px;margin:0 auto;padding:24px 16px;overflow-wrap:anywhere}\n"
    "h1{font-size:26px;margin:0}h2{font-size:18px;margin:32px 0 4px}h3{font-size:14px;margin:0}\n"
    "p{margin:6px 0}.soft{color:var(--soft)}.good{color:var(--good)}.fair{color:var(--own)}"
    ".bad{color:var(--bad)}\n"
    "table{border-collapse:collapse;font-variant-numeric:tabular-nums}"
    "td,th{padding:3px 16px 3px 0;border-bottom:1px solid var(--line);text-align:right}"
    "td+td,th{white-space:nowrap}td:first-child,th:first-child{text-align:left;min-width:9em}\n"
    "details{margin-top:32px;overflow-x:auto;font-size:13px}"
    "summary{font-size:18px;font-weight:700;cursor:pointer}details table{width:100%}\n"
    ".cards{display:grid;grid-template-columns:repeat(auto-fill,minmax(280px,1fr));gap:12px}\n"
    ".card,pre{background:var(--card);border-radius:6px;padding:12px}.card p{font-size:13px}"
    ".card{display:flex;flex-direction:column}.card svg{margin-top:auto}pre{white-space:pre-wrap}\n"
    "svg{width:100%;display:block}svg text{font-size:12px;fill:var(--soft)}"
    "svg .rank{font-weight:700;text-anchor:middle;fill:var(--ink);stroke:var(--paper);"
    "stroke-width:4px;paint-order:stroke}\n"
    ".rule{stroke:var(--line)}.sum{color:var(--sum)}.own{color:var(--own)}\n"
    "</style></head><body>\n";

typedef struct {
    FILE *out;
    const qm_comparison *comparison;
    const qm_layer_report *worst[WORST_SHOWN]; /* by their own error */
    size_t worst_count;
} page;

static void find_worst(page *p)
{
    for (size_t i = 0; i < p->comparison->layer_count; i++) {
        const qm_layer_report *layer = p->comparison->layers[i];
        size_t at = p->worst_count;
        if (layer->own_sqnr_db == INFINITY)
            continue;
        for (; at > 0 && p->worst[at - 1]->own_sqnr_db > layer->own_sqnr_db; at--)
            if (at < WORST_SHOWN)
                p->worst[at] = p->worst[at - 1];
        if (at < WORST_SHOWN)
            p->worst[at] = layer;
        p->worst_count += p->worst_count < WORST_SHOWN;
    }
}

static void put_verdict(const page *p, const char *original, const char *quantized)
{
    static const struct {
        double least_db;
        const char *kind, *words;
    } verdicts[] = {{30, "good", "Close to the float model"},
                    {20, "good", "A small loss"},
                    {QM_BROKEN_DB, "fair", "A clear loss"},
                    {-INFINITY, "bad", "Broken"}};
    const qm_comparison *c = p->comparison;
    const double lowest = qm_lowest_sqnr(c);
    size_t v = 0;
    while (v + 1 < QM_COUNT(verdicts) && lowest < verdicts[v].least_db)
        v++;
    qm_put(p->out, "<h1 class=\"%s\">%s: %s%s</h1>\n<p class=\"soft\">", verdicts[v].kind,
           verdicts[v].words, qm_decibels_text(lowest).text,
           c->output_count > 1 ? " at the worst output" : "");
    qm_put_text(p->out, qm_path_name(quantized));
    qm_put(p->out, " against ");
    qm_put_text(p->out, qm_path_name(original));
    qm_put(p->out, ", on %zu samples. Every 6 dB of signal to noise halves the error.</p>\n",
           c->samples);
    if (!isnan(c->agreement))
        qm_put(p->out, "<p>%.1f%% of the samples get the float model's answer.</p>\n",
               c->agreement);
    if (!isnan(c->top1_float))
        qm_put(p->out, "<p>Top-1 goes from %.1f%% to %.1f%%.</p>\n", c->top1_float, c->top1_quant);
    for (size_t i = 0; c->output_count > 1 && i < c->output_count; i++) {
        qm_put(p->out, "%s<tr><td>", i ? "" : "<table><tr><th>output<th>SQNR\n");
        qm_put_text(p->out, c->outputs[i]->name);
        qm_put(p->out, "<td>%s\n%s", qm_decibels_text(c->outputs[i]->sqnr_db).text,
               i + 1 < c->output_count ? "" : "</table>\n");
    }
}

static void put_shape_mismatches(const page *p)
{
    const qm_comparison *c = p->comparison;
    for (size_t i = 0; i < c->output_count; i++) {
        if (c->outputs[i]->shape_mismatches == 0)
            continue;
        qm_put(p->out, "<p class=\"fair\">The output ");
        qm_put_text(p->out, c->outputs[i]->name);
        qm_put(p->out,
               " differs in shape from the float model's on %zu of %zu samples, where all of it "
               "counts as error. Judge it by a metric of your own.</p>\n",
               c->outputs[i]->shape_mismatches, c->samples);
    }
}

static void put_network(const page *p)
{
    qm_put(p->out, "<h2>Error along the network</h2>\n<p class=\"soft\">"
                   "<b class=\"sum\">The line</b> has all the error up to each quantized tensor. "
                   "<b class=\"own\">A dot</b> has what the layer adds to exact inputs. "
                   "Lower is worse.</p>\n");
    qm_put_error_chart(p->out, p->comparison, p->worst, p->worst_count);
}

static void put_worst(const page *p)
{
    qm_put(
        p->out,
        "<h2>The worst layers</h2>\n<p class=\"soft\">The float model's values other than "
        "zero, counted on a log scale. The codes end at the dashed lines. "
        "<b class=\"bad\">Red</b> is clipped; <b>grey</b> is too, but the next operator hides that."
        "</p>\n"
        "<div class=\"cards\">\n");
    for (size_t i = 0; i < p->worst_count; i++) {
        const qm_layer_report *layer = p->worst[i];
        qm_put(p->out, "<div class=\"card\"><h3>%zu. ", i + 1);
        qm_put_text(p->out, qm_layer_title(layer));
        qm_put(p->out, "</h3><p>");
        qm_put_text(p->out, layer->op[0] ? layer->op : "An input");
        qm_put(p->out,
               ": <b>%s</b> by itself, %s in all<br>%.2g%% clipped; values from %.3g to %.3g</p>\n",
               qm_decibels_text(layer->own_sqnr_db).text, qm_decibels_text(layer->sqnr_db).text,
               layer->clipped, layer->min, layer->max);
        qm_put_histogram(p->out, qm_detail_of(layer));
        qm_put(p->out, "</div>\n");
    }
    qm_put(p->out, "</div>\n");
}

static qm_status put_advice(const page *p, qm_arena *arena, qm_error *err)
{
    qm_amendment lines[WORST_RAISED];
    size_t count = 0;
    for (size_t i = 0; i < p->worst_count && count < WORST_RAISED; i++) {
        const qm_layer_detail *detail = qm_detail_of(p->worst[i]);
        lines[count] =
            (qm_amendment){detail->neighbours, detail->neighbour_count, "platform", "fp32"};
        count += detail->neighbour_count > 0;
    }
    const char *recipe;
    QM_TRY(qm_recipe_amend(NULL, lines, count, arena, &recipe, err));
    qm_put(p->out,
           "<h2>What to try</h2>\n<p>Give <code>qmill quantize</code> the flag <code>--effort "
           "best</code>, or a budget such as <code>--min-sqnr 30</code>. Or give it this "
           "as <code>--recipe FILE</code>, which keeps the worst layers and their neighbours in "
           "float:</p>\n<pre>");
    qm_put_text(p->out, recipe);
    qm_put(p->out, "</pre>\n");
    return QM_OK;
}

static void put_table(const page *p)
{
    qm_put(p->out,
           "<details><summary>All %zu quantized tensors</summary>\n<table><tr><th>layer<th>operator"
           "<th>by itself<th>in all<th>clipped<th>values<th>codes\n",
           p->comparison->layer_count);
    for (size_t i = 0; i < p->comparison->layer_count; i++) {
        const qm_layer_report *layer = p->comparison->layers[i];
        qm_put(p->out, "<tr><td>");
        qm_put_text(p->out, qm_layer_title(layer));
        qm_put(p->out, "<td>");
        qm_put_text(p->out, layer->op);
        qm_put(p->out, "<td>%s<td>%s<td>%.2g%%<td>%.3g to %.3g<td>%.3g to %.3g\n",
               qm_decibels_text(layer->own_sqnr_db).text, qm_decibels_text(layer->sqnr_db).text,
               layer->clipped, layer->min, layer->max, layer->low, layer->high);
    }
    qm_put(p->out, "</table></details>\n");
}

static qm_status put_body(page *p, const char *original, const char *quantized, qm_arena *arena,
                          qm_error *err)
{
    find_worst(p);
    put_verdict(p, original, quantized);
    put_shape_mismatches(p);
    if (p->worst_count == 0) {
        qm_put(p->out, "<p>No tensor of the float model was found rounded in the other, so there "
                       "are no layers to show.</p>\n");
        return QM_OK;
    }
    put_network(p);
    put_worst(p);
    QM_TRY(put_advice(p, arena, err));
    put_table(p);
    return QM_OK;
}

static qm_status put_page(qm_comparison *comparison, const char *original, const char *quantized,
                          qm_arena *arena, qm_error *err)
{
    qm_memory_stream stream;
    QM_TRY(qm_memory_stream_open(&stream, err));
    page p = {stream.file, .comparison = comparison};
    qm_put(p.out, "%s", head);
    const qm_status status = put_body(&p, original, quantized, arena, err);
    qm_put(p.out, "</body></html>\n");
    char *text = qm_memory_stream_close(&stream);
    comparison->html = text ? qm_arena_string(arena, text) : NULL;
    free(text);
    return status == QM_OK && !comparison->html ? QM_NOMEM(err) : status;
}

qm_status qm_write_page(qm_comparison *comparison, const char *original, const char *quantized,
                        qm_arena *arena, qm_error *err)
{
    locale_t callers;
    QM_TRY(qm_plain_locale_begin(&callers, err));
    const qm_status status = put_page(comparison, original, quantized, arena, err);
    qm_plain_locale_end(callers);
    return status;
}
