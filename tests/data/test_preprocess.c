/* From pixels to a model's input. The interop tests compare the scaling with Pillow's. */
#include <math.h>

#include "data/data_files.h"
#include "data/resample.h"

#define RAW .preprocess = QM_PREPROCESS_RAW
#define IMAGENET .preprocess = QM_PREPROCESS_IMAGENET
#define THREE(value) ((const float[]){value, value, value})

static qm_data *open_images(const char *path, const char *shape, qm_dtype dtype,
                            qm_data_options options)
{
    options.size = sizeof options;
    return must_open(path, &(qm_port){"x", dtype, .shape = shape_from_text(shape)}, 1, &options);
}

TEST(settings_decide_the_geometry)
{
    static const struct {
        const char *why, *port;
        qm_data_options options;
        const char *shape;
        double want[8];
    } cases[] = {
        {"stretches", "[1,1,1,2]", {RAW}, "[1,1,1,2]", {54, 86}},
        {"gives an open size", "[?,1,?,?]", {RAW, .resize = {1, 2}}, "[1,1,1,2]", {54, 86}},
        {"shorter side, then crop",
         "[?,1,?,?]",
         {RAW, .resize = {2}},
         "[1,1,2,2]",
         {20, 40, 100, 120}},
        {"a crop alone does not scale", "[1,1,?,?]", {RAW, .crop = {1, 2}}, "[1,1,1,2]", {20, 40}},
        {"a large crop pads", "[1,1,4,1]", {RAW, .crop = {4, 1}}, "[1,1,4,1]", {0, 40, 120, 0}},
        {"letterbox",
         "[1,3,2,1]",
         {RAW, .letterbox = true},
         "[1,3,2,1]",
         {70, 114, 70, 114, 70, 114}},
    };
    uint8_t pixels[] = {0, 20, 40, 60, 80, 100, 120, 140};
    const char *path = save_png("ramp.png", &(qm_image){pixels, 2, 4, 1});
    for (size_t i = 0; i < QM_COUNT(cases); i++) {
        qm_data *data = open_images(path, cases[i].port, QM_UINT8, cases[i].options);
        const qm_tensor *input = must_read(data).inputs;
        assert_string_equal(qm_shape_text(&input->shape).text, cases[i].shape);
        expect_elements(input, cases[i].want, qm_tensor_count(input), cases[i].why);
        qm_data_free(data);
    }
}

TEST(settings_decide_the_values)
{
    const struct {
        const char *why;
        qm_data_options options;
        double want[3];
    } cases[] = {
        {"raw", {RAW}, {255, 51, 0}},
        {"unit", {.preprocess = QM_PREPROCESS_UNIT}, {1, 0.2, 0}},
        {"no preset is unit", {.bgr = true}, {0, 0.2, 1}},
        {"imagenet", {IMAGENET}, {0.515 / 0.229, -0.256 / 0.224, -0.406 / 0.225}},
        {"a preset follows its colours",
         {IMAGENET, .bgr = true},
         {-0.406 / 0.225, -0.256 / 0.224, 0.515 / 0.229}},
        {"small values are fractions", {.mean = THREE(0.5F), .std = THREE(0.5F)}, {1, -0.6, -1}},
        {"large values are pixels", {.mean = THREE(51), .std = THREE(2)}, {102, 0, -25.5}},
        {"raw makes them pixels", {RAW, .std = THREE(0.5F)}, {510, 102, 0}},
        {"a preset keeps its meaning",
         {IMAGENET, .mean = THREE(51)},
         {0.8 / 0.229, 0, -0.2 / 0.225}},
        {"the model's order", {.bgr = true, .mean = (float[]){10, 20, 30}}, {-10, 31, 225}},
    };
    const char *path = save_png("orange.png", &(qm_image){(uint8_t[]){255, 51, 0}, 1, 1, QM_RGB});
    for (size_t i = 0; i < QM_COUNT(cases); i++) {
        qm_data *data = open_images(path, "[1,2,2,3]", QM_FLOAT64, cases[i].options);
        const qm_tensor *input = must_read(data).inputs;
        for (size_t at = 0; at < qm_tensor_count(input); at++)
            EXPECT(fabs(qm_tensor_double(input, at) - cases[i].want[at % QM_RGB]) < 1e-5, "%s: %g",
                   cases[i].why, qm_tensor_double(input, at));
        qm_data_free(data);
    }
}

TEST(settings_that_cannot_work_are_named)
{
    const struct {
        const char *port;
        qm_data_options options;
        qm_dtype dtype;
        qm_status status;
        const char *words;
    } cases[] = {
        {"[1,3,8,8]", {0}, QM_FLOAT32, QM_ERR_DATA, "--preprocess imagenet|unit|raw, --resize"},
        {"[1,3,8,8]", {.std = THREE(0)}, QM_FLOAT32, QM_ERR_ARGUMENT, "not zero"},
        {"[1,3,8,8]", {.resize = {-1}}, QM_FLOAT32, QM_ERR_ARGUMENT, "--resize takes sizes"},
        {"[1,3,8,8]", {.resize = {8, 9}}, QM_FLOAT32, QM_ERR_DATA, "--resize gives a width of 9"},
        {"[1,3,8,8]", {.resize = {4}}, QM_FLOAT32, QM_ERR_DATA, "--resize gives a height of 4"},
        {"[1,3,8,8]", {.crop = {4, 4}}, QM_FLOAT32, QM_ERR_DATA, "--crop gives a height of 4"},
        {"[1,3,?,?]", {.resize = {4}, .crop = {8}}, QM_FLOAT32, QM_ERR_DATA, "less than the 8"},
        {"[1,3,8,?]", {RAW}, QM_FLOAT32, QM_ERR_DATA, "leaves the width open"},
        {"[1,4,8,8]", {RAW}, QM_FLOAT32, QM_ERR_DATA, "1 or 3 channels"},
        {"[1,784]", {RAW}, QM_FLOAT32, QM_ERR_DATA, "takes shape [1,784]"},
        {"[1,3,8,8]", {RAW}, QM_INT64, QM_ERR_DATA, "takes int64"},
        {"[1,3,8,8]", {IMAGENET}, QM_UINT8, QM_ERR_DATA, "cannot be normalized"},
    };
    const char *path = save_grey_png("one.png", 0);
    for (size_t i = 0; i < QM_COUNT(cases); i++) {
        qm_error err;
        const qm_port port = {"x", cases[i].dtype, .shape = shape_from_text(cases[i].port)};
        qm_data_options options = cases[i].options;
        options.size = sizeof options;
        EXPECT_ERROR(read_through(path, &port, 1, &options, &err), cases[i].status, cases[i].words);
    }
}

TEST(a_fixed_batch_is_filled)
{
    save_grey_png("batch/cat/1.png", 1);
    save_grey_png("batch/cat/2.PNG", 2);
    save_grey_png("batch/dog/1.JPG", 3);
    qm_data *data =
        open_images(scratch_path("batch"), "[2,1,1,1]", QM_FLOAT32, (qm_data_options){RAW});
    assert_int_equal(qm_data_join(data), QM_JOIN_BATCH);
    assert_int_equal(qm_data_row_count(data), 3);
    expect_elements(must_read(data).inputs, (double[]){1, 2}, 2, "a full batch");
    const qm_sample last = must_read(data);
    assert_int_equal(last.padding, 1);
    expect_elements(last.inputs, (double[]){3, 3}, 2, "the padded batch");
    qm_data_free(data);
}

static qm_window random_window(rng *source)
{
    const int64_t scaled = random_int(source, 1, 40), first = random_int(source, 0, scaled - 1);
    return (qm_window){(size_t)scaled, (size_t)first,
                       (size_t)random_int(source, 1, scaled - first)};
}

TEST(a_window_has_the_pixels_of_the_whole)
{
    rng source = {2};
    uint8_t pixels[17 * 23];
    for (size_t i = 0; i < sizeof pixels; i++)
        pixels[i] = (uint8_t)random_int(&source, 0, UINT8_MAX);
    const qm_image noise = {pixels, 17, 23, 1};
    for (int round = 0; round < 200; round++) {
        qm_error err;
        qm_image whole, part;
        const qm_window rows = random_window(&source), columns = random_window(&source);
        EXPECT_OK(qm_resample(&noise, (qm_window){rows.scaled, 0, rows.scaled},
                              (qm_window){columns.scaled, 0, columns.scaled}, &whole, &err));
        EXPECT_OK(qm_resample(&noise, rows, columns, &part, &err));
        for (size_t y = 0; y < part.height; y++)
            assert_memory_equal(part.pixels + y * part.width,
                                whole.pixels + (rows.first + y) * whole.width + columns.first,
                                part.width);
        free(whole.pixels);
        free(part.pixels);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(settings_decide_the_geometry),
        cmocka_unit_test(settings_decide_the_values),
        cmocka_unit_test(settings_that_cannot_work_are_named),
        cmocka_unit_test(a_fixed_batch_is_filled),
        cmocka_unit_test(a_window_has_the_pixels_of_the_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
