/* The usual types get loops without branches. A row ends with a quad that overlaps the one before,
 * unless the kernel may work in place. */
#include "kernels/x86/codes_avx2.h"

enum {
    LINE = 64,      /* bytes of a cache line */
    AHEAD = 512,    /* elements between a prefetch and its use */
    LONG_ROW = 2048 /* elements that pay for the ragged ends of a streamed row */
};

typedef struct {
    vfloat factors;
    vint zero_points;
} parameters;

INLINE parameters spread_parameters(const qm_coding *c, size_t at)
{
    return (parameters){_mm256_set1_ps(c->factors[at]), _mm256_set1_epi32(c->zero_points[at])};
}

INLINE parameters load_parameters(const qm_coding *c, size_t column)
{
    return (parameters){_mm256_loadu_ps(c->factors + column), load_ints(c->zero_points + column)};
}

INLINE vfloat scale_reals(qm_reals x, size_t at, vfloat factors)
{
    if (x.type != QM_REAL_F64)
        return load_reals(x, at) * factors;
    const double *wide = (const double *)x.data + at;
    return narrow_doubles(_mm256_loadu_pd(wide) * _mm256_cvtps_pd(_mm256_castps256_ps128(factors)),
                          _mm256_loadu_pd(wide + LANES / 2) *
                              _mm256_cvtps_pd(_mm256_extractf128_ps(factors, 1)));
}

/* A conversion in either direction. Its callers make constants of what they can. */
typedef struct {
    bool to_codes;
    const void *in;
    void *out;
    qm_real_type real_type;
    qm_coding coding;
} conversion;

typedef struct {
    parameters parameters; /* unless they are per column */
    size_t first;          /* the element at which it starts */
    size_t ahead, last;    /* how far to prefetch, and the region's last quad */
} row;

INLINE void prefetch_input(const conversion *c, const row *r, size_t column)
{
    const size_t size = c->to_codes ? qm_real_size(c->real_type) : qm_code_size(c->coding.type);
    const size_t wanted = r->first + column + r->ahead, at = wanted < r->last ? wanted : r->last;
    for (size_t byte = 0; byte < QUAD_LANES * size; byte += LINE)
        __builtin_prefetch((const char *)c->in + at * size + byte);
}

INLINE void convert_quad(const conversion *c, const row *r, size_t column, store_kind kind)
{
    prefetch_input(c, r, column);
    vint quad[QUAD];
    UNROLL
    for (size_t v = 0; v < QUAD; v++) {
        const size_t n = column + v * LANES, at = r->first + n;
        const parameters p = c->coding.per_column ? load_parameters(&c->coding, n) : r->parameters;
        if (c->to_codes) {
            const vfloat steps = scale_reals((qm_reals){c->in, c->real_type}, at, p.factors);
            quad[v] = codes_for(steps, p.zero_points, &c->coding);
        } else {
            const vfloat steps = load_steps(c->in, c->coding.type, at, p.zero_points);
            store_reals(c->out, c->real_type, at, steps * p.factors, kind);
        }
    }
    if (c->to_codes)
        store_codes(c->out, c->coding.type, r->first + column, quad);
}

/* Streams whole quads of reals, if that pays, and returns the column after them. */
INLINE size_t stream_row(const conversion *c, const row *r, size_t columns)
{
    const size_t size = qm_real_size(c->real_type);
    size_t column = -((uintptr_t)c->out + r->first * size) % STREAM_ALIGNMENT / size;
    if (columns < LONG_ROW && (column > 0 || columns % QUAD_LANES > 0))
        return 0;
    if (column > 0)
        convert_quad(c, r, 0, CACHED);
    for (; column + QUAD_LANES <= columns; column += QUAD_LANES)
        convert_quad(c, r, column, STREAMED);
    return column;
}

INLINE void convert_rows(conversion c, qm_region region, bool per_column)
{
    c.coding.per_column = per_column;
    const bool streams = region.uncached && !c.to_codes; /* codes are the smaller side */
    const size_t last = region.columns - QUAD_LANES;
    for (size_t i = 0; i < region.rows; i++) {
        const row r = {
            .first = i * region.stride,
            .parameters = spread_parameters(&c.coding, per_column ? 0 : i),
            .ahead = region.stride > region.columns ? region.stride : AHEAD,
            .last = (region.rows - 1) * region.stride + last,
        };
        size_t column = streams ? stream_row(&c, &r, region.columns) : 0;
        for (; column < region.columns; column += QUAD_LANES)
            convert_quad(&c, &r, column < last ? column : last, CACHED);
    }
    if (streams)
        _mm_sfence();
}

INLINE void convert_as(conversion c, qm_region r, qm_real_type real_type, qm_code_type code_type)
{
    c.real_type = real_type;
    c.coding.type = code_type;
    if (c.coding.per_column)
        convert_rows(c, r, true);
    else
        convert_rows(c, r, false);
}

INLINE void convert(conversion c, qm_region r)
{
    const qm_real_type reals = c.real_type;
    const qm_code_type codes = c.coding.type;
    if (reals == QM_REAL_F32 && codes == QM_CODE_U8)
        convert_as(c, r, QM_REAL_F32, QM_CODE_U8);
    else if (reals == QM_REAL_F32 && codes == QM_CODE_S8)
        convert_as(c, r, QM_REAL_F32, QM_CODE_S8);
    else if (reals == QM_REAL_F16 && codes == QM_CODE_U8)
        convert_as(c, r, QM_REAL_F16, QM_CODE_U8);
    else if (reals == QM_REAL_F16 && codes == QM_CODE_S8)
        convert_as(c, r, QM_REAL_F16, QM_CODE_S8);
    else
        convert_as(c, r, reals, codes);
}

void qm_to_codes_avx2(const qm_region *region, qm_reals x, void *q, const qm_coding *coding)
{
    if (region->columns < QUAD_LANES)
        qm_to_codes_scalar(region, x, q, coding);
    else
        convert((conversion){true, x.data, q, x.type, *coding}, *region);
}

void qm_from_codes_avx2(const qm_region *region, const void *q, const qm_coding *coding, void *y,
                        qm_real_type y_type)
{
    if (region->columns < QUAD_LANES)
        qm_from_codes_scalar(region, q, coding, y, y_type);
    else
        convert((conversion){false, q, y, y_type, *coding}, *region);
}

INLINE void add_codes(size_t count, const void *a, const void *b, void *y,
                      const qm_coding codings[3], qm_code_type type)
{
    const parameters of_a = spread_parameters(&codings[0], 0),
                     of_b = spread_parameters(&codings[1], 0),
                     of_y = spread_parameters(&codings[2], 0);
    qm_coding c = codings[2];
    c.type = type;
    for (size_t at = 0; at < count; at += QUAD_LANES) {
        vint quad[QUAD];
        UNROLL
        for (size_t v = 0, n = at; v < QUAD; v++, n += LANES) {
            const vfloat sum = load_steps(a, type, n, of_a.zero_points) * of_a.factors +
                               load_steps(b, type, n, of_b.zero_points) * of_b.factors;
            quad[v] = codes_for(sum * of_y.factors, of_y.zero_points, &c);
        }
        store_codes(y, type, at, quad);
    }
}

void qm_add_codes_avx2(size_t count, const void *a, const void *b, void *y,
                       const qm_coding codings[3])
{
    const size_t rest = count % QUAD_LANES, skip = (count - rest) * qm_code_size(codings->type);
    if (codings->type == QM_CODE_U8)
        add_codes(count - rest, a, b, y, codings, QM_CODE_U8);
    else if (codings->type == QM_CODE_S8)
        add_codes(count - rest, a, b, y, codings, QM_CODE_S8);
    else
        add_codes(count - rest, a, b, y, codings, codings->type);
    if (rest)
        qm_add_codes_scalar(rest, (const char *)a + skip, (const char *)b + skip, (char *)y + skip,
                            codings);
}

void qm_to_floats_avx2(size_t count, qm_reals x, float *y)
{
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        _mm256_storeu_ps(y + i, load_reals(x, i));
    for (; i < count; i++)
        y[i] = qm_load_real(x, i);
}
