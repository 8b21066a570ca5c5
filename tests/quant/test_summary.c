#include <math.h>
#include <string.h>

#include "quant/observer.h"
#include "support/check.h"

enum { SHARDS = 5, SHARD_SIZE = 30000, COUNT = SHARDS * SHARD_SIZE };

static float values[COUNT];
static const qm_bounds unlimited = {-INFINITY, INFINITY};

static qm_summary summarize(const float *x, size_t count, size_t thread_count, qm_arena *arena)
{
    qm_error err;
    qm_threads threads = {0};
    qm_counter counter;
    EXPECT_OK(qm_threads_start(&threads, thread_count, &err));
    EXPECT_OK(qm_counter_init(&counter, &threads, arena, &err));
    qm_summary summary = qm_summary_make(QM_NEW(arena, uint64_t, QM_BINS));
    qm_summary_add(&summary, x, count, &counter);
    qm_threads_stop(&threads);
    return summary;
}

TEST(shards_merge_to_the_summary_of_the_whole_in_any_order)
{
    for (uint64_t seed = 0; seed < SHARDS; seed++) {
        rng random = {seed};
        qm_arena arena = {0};
        for (size_t shard = 0; shard < SHARDS; shard++) {
            const float size = exp2f(random_float(&random, -6, 6));
            for (size_t i = 0; i < SHARD_SIZE; i++)
                values[shard * SHARD_SIZE + i] = random_float(&random, -size / 3, size);
        }
        const qm_summary whole = summarize(values, COUNT, 3, &arena);
        qm_summary merged = qm_summary_make(QM_NEW(&arena, uint64_t, QM_BINS));
        for (size_t i = 0; i < SHARDS; i++) {
            const qm_summary part =
                summarize(values + (seed + 2 * i) % SHARDS * SHARD_SIZE, SHARD_SIZE, 1, &arena);
            qm_summary_merge(&merged, &part);
        }
        EXPECT(merged.range.min == whole.range.min && merged.range.max == whole.range.max &&
                   merged.exponent == whole.exponent &&
                   memcmp(merged.bins, whole.bins, QM_BINS * sizeof *whole.bins) == 0,
               "they differ with seed %d", (int)seed);
        qm_arena_free(&arena);
    }
}

static double squared_error(qm_affine map, const qm_format *format)
{
    double total = 0;
    for (size_t i = 0; i < COUNT; i++)
        total += pow((double)values[i] - qm_decode(qm_encode(values[i], map, format), map), 2);
    return total;
}

TEST(the_default_observer_clips_a_long_tail_and_so_errs_less)
{
    rng random = {1};
    qm_arena arena = {0};
    for (size_t i = 0; i < COUNT; i++)
        values[i] = -logf(random_float(&random, 1e-7F, 1));
    qm_format format = qm_format_of(QM_UINT8);
    format.max = 15;
    const qm_summary summary = summarize(values, COUNT, 1, &arena);
    const qm_affine extremes = qm_observe(&summary, QM_OBSERVER_MINMAX, &format, unlimited,
                                          (qm_response){0}),
                    fitted =
                        qm_observe(&summary, QM_OBSERVER_MSE, &format, unlimited, (qm_response){0});
    EXPECT(fabsf(qm_decode(format.max, extremes) - summary.range.max) < 1e-4F, "min-max clips");
    EXPECT(squared_error(fitted, &format) < 0.9 * squared_error(extremes, &format), "no gain");
    qm_arena_free(&arena);
}

TEST(few_values_with_a_long_tail_get_room_for_those_to_come)
{
    enum { SEEN = 500 };
    rng random = {1};
    qm_arena arena = {0};
    for (size_t i = 0; i < COUNT; i++)
        values[i] = -logf(random_float(&random, 1e-7F, 1));
    const qm_format format = qm_format_of(QM_UINT8);
    const qm_summary summary = summarize(values, SEEN, 1, &arena);
    const qm_bounds limits = {0, summary.range.max * 1.01F};
    const qm_affine extremes = qm_observe(&summary, QM_OBSERVER_MINMAX, &format, unlimited,
                                          (qm_response){0}),
                    fitted =
                        qm_observe(&summary, QM_OBSERVER_MSE, &format, unlimited, (qm_response){0}),
                    limited =
                        qm_observe(&summary, QM_OBSERVER_MSE, &format, limits, (qm_response){0});
    EXPECT(squared_error(fitted, &format) < 0.5 * squared_error(extremes, &format), "no gain");
    EXPECT(fabsf(qm_decode(format.max, limited) - limits.max) < 1e-4F, "the limit is not kept");
    qm_arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shards_merge_to_the_summary_of_the_whole_in_any_order),
        cmocka_unit_test(the_default_observer_clips_a_long_tail_and_so_errs_less),
        cmocka_unit_test(few_values_with_a_long_tail_get_room_for_those_to_come),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
