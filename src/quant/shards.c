#include "quant/shards.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/magic.h"
#include "quant/digest.h"

enum { VERSION = 1, VARINT_BITS = 7, MORE = 1 << VARINT_BITS };
static const char magic[] = "qmill statistics\n";

/* ---- Writing ---- */

typedef struct {
    QM_VEC(uint8_t) bytes;
    bool failed;
} writer;

static void put_bytes(writer *w, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        w->failed |= !QM_PUSH(w->bytes, ((const uint8_t *)bytes)[i]);
}

static void put_number(writer *w, uint64_t number)
{
    for (; number >= MORE; number >>= VARINT_BITS)
        put_bytes(w, &(uint8_t){(uint8_t)(number | MORE)}, 1);
    put_bytes(w, &(uint8_t){(uint8_t)number}, 1);
}

static void put_record(writer *w, const char *name, const qm_statistics *s)
{
    const size_t bins = s->summary.bins ? QM_BINS : 0;
    put_number(w, strlen(name) + 1);
    put_bytes(w, name, strlen(name) + 1);
    put_bytes(w, &s->summary.range, sizeof s->summary.range);
    put_number(w, bins);
    for (size_t i = 0; i < bins; i++)
        put_number(w, s->summary.bins[i]);
    put_number(w, s->peaks.channels);
    put_bytes(w, s->peaks.peaks, s->peaks.channels * sizeof(float));
    put_number(w, s->means.channels);
    put_bytes(w, s->means.sums, s->means.channels * sizeof(double));
    put_number(w, s->means.count);
    put_number(w, (uint64_t)s->means.shape.rank);
    put_bytes(w, s->means.shape.dims, (size_t)s->means.shape.rank * sizeof(int64_t));
}

static qm_status save(const writer *w, const char *path, qm_error *err)
{
    qm_draft draft = {0};
    qm_status status = w->failed ? QM_NOMEM(err) : qm_draft_open(&draft, path, err);
    if (status == QM_OK) {
        (void)fwrite(w->bytes.items, 1, w->bytes.count, draft.stream); /* the commit finds out */
        status = qm_draft_commit(&draft, err);
    }
    qm_draft_close(&draft);
    return status;
}

qm_status qm_shard_write(const char *path, qm_shard_subject subject, size_t items,
                         const qm_sites *sites, const qm_graph *graph, qm_error *err)
{
    writer w = {0};
    const uint64_t header[] = {VERSION,       subject.model,   subject.settings,
                               subject.sites, subject.refines, items};
    put_bytes(&w, magic, strlen(magic));
    for (size_t i = 0; i < QM_COUNT(header); i++)
        put_number(&w, header[i]);
    for (const qm_value *value = graph->values; value; value = value->next)
        if (sites->watched[value->id])
            put_record(&w, value->name, &sites->statistics[value->id]);
    const uint64_t digest = qm_digest_bytes(0, w.bytes.items, w.bytes.count);
    put_bytes(&w, &digest, sizeof digest);
    const qm_status status = save(&w, path, err);
    free(w.bytes.items);
    return status;
}

/* ---- Reading ---- */

typedef struct {
    qm_bytes rest;
    bool failed; /* from then on, it gives zeros and NULL */
} reader;

typedef struct qm_shard {
    const char *path;
    qm_bytes file, records;
    uint64_t digest;
} shard;

static const uint8_t *take(reader *r, uint64_t count, size_t size)
{
    if ((r->failed |= count > r->rest.size / size))
        return NULL;
    const uint8_t *bytes = r->rest.data;
    r->rest = (qm_bytes){bytes + count * size, r->rest.size - (size_t)count * size};
    return bytes;
}

static void take_into(reader *r, void *out, size_t size)
{
    const uint8_t *bytes = take(r, size, 1);
    if (bytes)
        memcpy(out, bytes, size);
}

static uint64_t take_number(reader *r)
{
    uint64_t number = 0;
    for (int shift = 0; shift < 64; shift += VARINT_BITS) {
        uint8_t byte = 0;
        take_into(r, &byte, 1);
        number |= (uint64_t)(byte % MORE) << shift;
        if (byte < MORE)
            return number;
    }
    r->failed = true;
    return 0;
}

static qm_status damaged(qm_error *err)
{
    return QM_FAIL(err, QM_ERR_FORMAT, "the statistics are damaged or cut short");
}

static qm_status read_header(shard *s, qm_shard_subject wanted, qm_shards *all, qm_error *err)
{
    static const char wanted_file[] = "a file that 'qmill calibrate' wrote";
    reader r = {.rest = s->file};
    const uint8_t *start = take(&r, strlen(magic), 1);
    if (!start || memcmp(start, magic, strlen(magic)) != 0) {
        QM_TRY(qm_refuse_known_format(s->file, wanted_file, err));
        return QM_FAIL(err, QM_ERR_FORMAT, "is not %s", wanted_file);
    }
    const uint64_t version = take_number(&r);
    if (version > VERSION)
        return QM_FAIL(err, QM_ERR_UNSUPPORTED,
                       "statistics of version %" PRIu64 " need a newer qmill than " QM_VERSION,
                       version);
    if (version == 0 || r.rest.size < sizeof s->digest)
        return damaged(err);
    r.rest.size -= sizeof s->digest;
    memcpy(&s->digest, r.rest.data + r.rest.size, sizeof s->digest);
    if (s->digest != qm_digest_bytes(0, s->file.data, s->file.size - sizeof s->digest))
        return damaged(err);
    if (take_number(&r) != wanted.model)
        return QM_FAIL(err, QM_ERR_DATA, "the statistics are of another model");
    const bool same_settings = take_number(&r) == wanted.settings;
    all->same_settings &= same_settings;
    if (take_number(&r) != wanted.sites && !same_settings)
        return QM_FAIL(err, QM_ERR_DATA,
                       "the statistics were taken with a target, recipe or policy that quantizes "
                       "other tensors");
    if (!take_number(&r) && wanted.refines)
        return QM_FAIL(err, QM_ERR_DATA,
                       "the statistics were taken at the fast effort, and serve no other");
    const uint64_t items = take_number(&r);
    r.failed |= __builtin_add_overflow(all->items, items, &all->items);
    s->records = r.rest;
    return r.failed ? damaged(err) : QM_OK;
}

static int by_digest(const void *a, const void *b)
{
    const uint64_t x = ((const shard *)a)->digest, y = ((const shard *)b)->digest;
    return (x > y) - (x < y);
}

qm_status qm_shards_open(qm_shards *shards, const char *const *paths, size_t count,
                         qm_shard_subject subject, qm_error *err)
{
    *shards = (qm_shards){.files = calloc(count, sizeof *shards->files), .same_settings = true};
    if (!shards->files)
        return QM_NOMEM(err);
    while (shards->count < count) {
        shard *s = &shards->files[shards->count];
        s->path = paths[shards->count++];
        QM_TRY(qm_file_map(s->path, &s->file, err));
        QM_TRY_AT(read_header(s, subject, shards, err), err, "%s", s->path);
    }
    qsort(shards->files, count, sizeof *shards->files, by_digest);
    return QM_OK;
}

void qm_shards_close(qm_shards *shards)
{
    for (size_t i = 0; i < shards->count; i++)
        qm_file_unmap(&shards->files[i].file);
    free(shards->files);
}

/* The arrays of channels point into the file, and need not be aligned. */
typedef struct {
    const char *name;
    qm_summary summary;
    const uint8_t *peaks, *sums;
    uint64_t peak_count, sum_count, summed;
    qm_shape shape;
} record;

static bool is_range(qm_bounds range)
{
    return range.min <= range.max || (range.min == INFINITY && range.max == -INFINITY);
}

static bool take_record(reader *r, uint64_t *bins, record *out)
{
    const uint64_t length = take_number(r);
    qm_bounds range = {0};
    *out = (record){.name = (const char *)take(r, length, 1)};
    take_into(r, &range, sizeof range);
    const uint64_t bin_count = take_number(r);
    const bool has_bins = bin_count == QM_BINS;
    r->failed |= bin_count > 0 && !has_bins;
    for (size_t i = 0; has_bins && i < QM_BINS; i++)
        bins[i] = take_number(r);
    out->peak_count = take_number(r);
    out->peaks = take(r, out->peak_count, sizeof(float));
    out->sum_count = take_number(r);
    out->sums = take(r, out->sum_count, sizeof(double));
    out->summed = take_number(r);
    const uint64_t rank = take_number(r);
    if (r->failed || !out->name || length == 0 || out->name[length - 1] || rank > QM_MAX_RANK ||
        !is_range(range))
        return false;
    out->summary = qm_summary_with(range, has_bins ? bins : NULL);
    out->shape.rank = (int)rank;
    take_into(r, out->shape.dims, (size_t)rank * sizeof(int64_t));
    return !r->failed && qm_shape_check(&out->shape, NULL) == QM_OK;
}

static bool has_what_is_wanted(const record *from, const qm_statistics *into)
{
    return (from->summary.bins || !into->summary.bins) &&
           (!into->means.sums || from->sum_count == into->means.channels) &&
           (!into->peaks.peaks || from->peak_count == into->peaks.channels);
}

static void want_no_more(const record *from, qm_statistics *into)
{
    if (!from->summary.bins)
        into->summary.bins = NULL;
    if (from->sum_count != into->means.channels)
        into->means = (qm_channels){0};
}

static qm_status add_record(const record *from, qm_statistics *into, qm_arena *arena, qm_error *err)
{
    qm_summary_merge(&into->summary, &from->summary);
    if (into->wants_peaks && !into->peaks.peaks && from->peak_count > 0) {
        into->peaks.channels = (size_t)from->peak_count;
        if (!(into->peaks.peaks = QM_NEW(arena, float, into->peaks.channels)))
            return QM_NOMEM(err);
    }
    for (size_t c = 0; into->peaks.peaks && c < into->peaks.channels; c++) {
        float peak;
        memcpy(&peak, from->peaks + c * sizeof peak, sizeof peak);
        into->peaks.peaks[c] = fmaxf(into->peaks.peaks[c], peak);
    }
    if (!into->means.sums || from->summed == 0)
        return QM_OK;
    for (size_t c = 0; c < into->means.channels; c++) {
        double sum;
        memcpy(&sum, from->sums + c * sizeof sum, sizeof sum);
        into->means.sums[c] += sum;
    }
    into->means.shape = from->shape;
    return __builtin_add_overflow(into->means.count, from->summed, &into->means.count)
               ? damaged(err)
               : QM_OK;
}

/* A tensor that was rescaled has another name by now, and so is passed over. */
static qm_status add_shard(const shard *s, bool make_do, const qm_map *watched, qm_sites *sites,
                           size_t *found, qm_arena *arena, qm_error *err)
{
    uint64_t bins[QM_BINS];
    for (reader r = {.rest = s->records}; r.rest.size > 0;) {
        record from;
        if (!take_record(&r, bins, &from))
            return damaged(err);
        const qm_value *value = qm_map_get(watched, from.name);
        if (value && make_do)
            want_no_more(&from, &sites->statistics[value->id]);
        if (!value || !has_what_is_wanted(&from, &sites->statistics[value->id]))
            continue;
        QM_TRY(add_record(&from, &sites->statistics[value->id], arena, err));
        found[value->id]++;
    }
    return QM_OK;
}

static qm_status add_shards(const qm_shards *shards, bool make_do, qm_map *watched, qm_sites *sites,
                            qm_dispatch *dispatch, bool *missing, qm_error *err)
{
    size_t *found = QM_NEW(&dispatch->arena, size_t, sites->value_count);
    if (!found)
        return QM_NOMEM(err);
    for (qm_value *value = dispatch->graph->values; value; value = value->next)
        if (sites->watched[value->id] && !qm_map_put(watched, value->name, value))
            return QM_NOMEM(err);
    for (const shard *s = shards->files; s < shards->files + shards->count; s++)
        QM_TRY_AT(add_shard(s, make_do, watched, sites, found, &dispatch->arena, err), err, "%s",
                  s->path);
    for (size_t id = 0; id < sites->value_count; id++)
        missing[id] &= found[id] < shards->count;
    return QM_OK;
}

qm_status qm_shards_merge(const qm_shards *shards, bool make_do, qm_sites *sites,
                          qm_dispatch *dispatch, bool *missing, qm_error *err)
{
    qm_map watched = {0};
    const qm_status status = add_shards(shards, make_do, &watched, sites, dispatch, missing, err);
    qm_map_free(&watched);
    return status;
}
