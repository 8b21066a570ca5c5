/* A session that plans anew for every run holds no more memory at the end than at the start. */
#include "faults/hooks/allocator.h"
#include "faults/subjects.h"

#ifdef __SANITIZE_ADDRESS__
enum { RUNS = 1000 };
#else
enum { RUNS = 100 * 1000 };
#endif
enum { FIRST_RUNS = 100 };

/* The bytes in use after a run of the largest shape, which follows `count` of random ones. */
static size_t bytes_after(qm_session *session, qm_shape largest, unsigned open_axes, size_t count)
{
    qm_error err;
    rng source = {count};
    for (size_t left = count + 1; left-- > 0;) {
        qm_shape shape = largest;
        for (int axis = 0; left > 0 && axis < shape.rank; axis++)
            if (open_axes >> axis & 1)
                shape.dims[axis] = random_int(&source, axis ? 2 : 1, largest.dims[axis]);
        const qm_tensor input = random_input(shape), *outputs;
        EXPECT_OK(qm_session_run(session, &input, 1, &outputs, &err));
    }
    return live_bytes();
}

static void expect_no_growth(qm_model *model, qm_engine_kind engine, qm_shape largest,
                             unsigned open_axes, size_t runs)
{
    qm_error err;
    qm_session *session;
    const qm_session_options options = {sizeof options, engine, .threads = 1, .profile = true};
    EXPECT_OK(qm_session_create(model, &options, &session, &err));
    const size_t early = bytes_after(session, largest, open_axes, FIRST_RUNS);
    const size_t late = bytes_after(session, largest, open_axes, runs);
    /* A shape that the first runs did not have may need a little more scratch memory, once. */
    EXPECT(late <= early + early / 16, "%zu bytes became %zu in %zu runs", early, late, runs);
    qm_session_free(session);
    qm_model_free(model);
}

TEST(convolutions_do_not_grow)
{
    const qm_shape shape = {4, {3, 3, 10, 10}};
    const qm_quantize_options fast = {.effort = QM_EFFORT_FAST};
    const unsigned axes = 1 | 4 | 8;
    expect_no_growth(quantized_sketch(convolutional, shape, fast), QM_ENGINE_FAST, shape, axes,
                     RUNS);
    expect_no_growth(sketch_model(convolutional), QM_ENGINE_FAST, shape, axes, RUNS / 20);
    expect_no_growth(sketch_model(convolutional), QM_ENGINE_REFERENCE, shape, axes, RUNS / 100);
}

TEST(transformers_do_not_grow_in_any_mode)
{
    const qm_shape shape = {3, {4, 24, 16}};
    for (qm_mode mode = QM_MODE_STATIC; mode <= QM_MODE_WEIGHT_ONLY; mode++) {
        const qm_quantize_options options = {.effort = QM_EFFORT_FAST, .mode = mode};
        expect_no_growth(quantized_sketch(transformer, shape, options), QM_ENGINE_FAST, shape,
                         1 | 2, RUNS / 20);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(convolutions_do_not_grow),
        cmocka_unit_test(transformers_do_not_grow_in_any_mode),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
