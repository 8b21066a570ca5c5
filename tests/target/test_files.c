/* Reading targets and recipes. What they then do to a model is tested in tests/interop. */
#include "support/check.h"
#include "target/recipe.h"

static const char *file_of(const char *name, const char *text)
{
    return scratch_file(name, text, strlen(text));
}

#define OVERRIDE(fields) "version: 1\noverrides:\n- {" fields "}\n"
#define FORMAT(fields) "version: 1\nformats:\n  a: {" fields "}\n"
#define CONFIG(fields)                                                                             \
    "version: 1\nformats: {a: {type: uint8}, b: {type: int32}, c: {type: int8, per: channel}}\n"   \
    "configs:\n  plain: {" fields "}\n"
#define PATTERN(fields) CONFIG("input: a, output: a") "patterns:\n- {" fields "}\n"

TEST(a_bad_recipe_is_refused_with_its_place)
{
    static const struct {
        const char *text, *place, *words;
    } cases[] = {
        {"", "r.yaml: ", "the file is empty"},
        {"policy: all-in\n", ":1:1: ", "'version' is missing"},
        {"version: 2\nnovelty: 1\n", "r.yaml: ", "needs a newer qmill"},
        {"version: 1\noverides: []\n", ":2:1: ", "did you mean 'overrides'?"},
        {"version: 1\npolicy: agressive\n", ":2:9: ", "did you mean 'aggressive'?"},
        {"version: 1\n---\npolicy: all-in\n", ":3:1: ", "only one document"},
        {"version: 1\n# caf\xe9 au lait\n", ":2: ", "save the file as UTF-8"},
        {"version: 1\noverrides: [\n", ":3:1: ", "not valid YAML"},
        {"version: 1\noverrides:\n\t- op: Conv\n", ":3:1: ", "not tabs"},
        {"version: 1\npolicy\xc2\xa0: a: b\n", ":2:11: ", "no-break space"},
        {OVERRIDE("name: \"a\\0b\", platform: fp32"), ":3:10: ", "expected a single value"},
        {FORMAT("type: float16, power_of_two: TRUE"), ":3:6: ", "has no scale"},
        {"version: 1\nformats:\n a:\n  type: int8\n  scale: 0,5", ":5:10: ", "such as 0.125"},
        {OVERRIDE("op: Conv, weight_bit: 4"), ":3:14: ", "did you mean 'weight_bits'?"},
        {OVERRIDE("op: Conv, op: Gemm"), ":3:14: ", "'op' is given twice"},
        {OVERRIDE("op: conv, platform: fp32"), ":3:8: ", "the nearest is 'Conv'"},
        {OVERRIDE("op: [], platform: fp32"), ":3:8: ", "the list is empty"},
        {OVERRIDE("op: Conv, platform: fp33"), ":3:24: ", "the nearest is 'fp32'"},
        {OVERRIDE("op: Conv, platform: host-int8"), ":3:24: ", "the nearest is 'host_int8'"},
        {OVERRIDE("op: Conv, platform: absent.yaml"), ":3:24: ", "/absent.yaml"},
        {OVERRIDE("op: Conv, weight_bits: 16"), ":3:27: ", "expected 2 to 8 bits"},
        {OVERRIDE("op: Conv, activation_bits: 12"), ":3:31: ", "2 to 8 bits, or 16"},
        {OVERRIDE("op: Conv, platform: fp16, weight_bits: 4"), ":3:3: ", "fp16 has no bit widths"},
        {OVERRIDE("op: Conv"), ":3:3: ", "sets nothing"},
        {OVERRIDE("platform: fp32"), ":3:3: ", "needs 'name', 'glob' or 'op'"},
        {FORMAT("type: uint8, range: [1, 255]"), ":3:27: ", "lies within [0, 255]"},
        {FORMAT("type: float32, range: [0, 3]"), ":3:29: ", "only an integer type"},
        {CONFIG("input: b, output: a"), ":4:18: ", "only a bias can be int32"},
        {CONFIG("input: a, output: c"), ":4:29: ", "must be symmetric"},
        {CONFIG("input: a, output: a, bias: b"), ":4:38: ", "needs integer inputs and weights"},
        {PATTERN("match: Relu(Cnov), configs: plain"), ":6:11: ", "the nearest is 'Conv'"},
        {PATTERN("match: Relu(Conv, configs: plain"), ":6:11: ", "')' at character 10"},
        {FORMAT("type: int8, min_scale: 2^-3, max_scale: 0.1"), ":3:6: ", "min_scale is above"},
        {FORMAT("type: int8, min_scale: .3, max_scale: 4e-1, power_of_two: true"),
         ":3:6: ", "no power of two"},
        {FORMAT("type: int8, scale: 0.3, power_of_two: true"),
         ":3:6: ", "breaks the format's other rules"},
        {FORMAT("type: int8, scale: 1, zero_point: 3, symmetric: true"), ":3:6: ", "in the middle"},
        {FORMAT("type: uint8, scale: 1, zero_point: -1"), ":3:6: ", "not one of the codes"},
        {FORMAT("type: uint8, zero_point: 1"), ":3:32: ", "needs a 'scale'"},
        {FORMAT("type: int8, safe_pairs: true, max_scale: 0.5"), ":3:6: ", "no max_scale"},
        {FORMAT("type: uint8, scale: 0"), ":3:27: ", "expected a number"},
        {FORMAT("type: float16, per: channel"), ":3:6: ", "has no scale"},
        {FORMAT("type: int4, block_size: 32"), ":3:31: ", "needs 'per: block'"},
        {CONFIG("mode: dynamic, input: a, output: a, weight: c"), ":4:44: ", "a float32 output"},
        {CONFIG("mode: weight-only, input: a, weight: c"), ":4:37: ", "float32 activations"},
        {CONFIG("input: a, accumulator_bits: 24"), ":4:39: ", "an accumulator needs"},
        {PATTERN("match: Relu, root: Conv, configs: plain"), ":6:11: ", "no 'Conv' to be its root"},
        {PATTERN("match: Relu, configs: plane"), ":6:26: ", "did you mean 'plain'?"},
        {"version: 1\npatterns: [{match: Relu, configs: a}]\n", ":2:35: ", "but it has none"},
    };
    for (size_t i = 0; i < QM_COUNT(cases); i++) {
        qm_error err = {0};
        qm_recipe *recipe;
        const qm_status status = qm_recipe_load(file_of("r.yaml", cases[i].text), &recipe, &err);
        EXPECT(status != QM_OK && !recipe && strstr(err.message, cases[i].place) &&
                   strstr(err.message, cases[i].words),
               "wanted '%s' and '%s', got '%s'", cases[i].place, cases[i].words, err.message);
    }
}

TEST(a_recipe_may_come_from_a_windows_editor)
{
    static const char text[] = "\xef\xbb\xbf---\r\nversion: 1\r\npatterns:\r\n# - none yet\r\n"
                               "overrides:\r\n- name: caf\xc3\xa9\r\n  weight_bits: 4\r\n";
    qm_error err;
    qm_recipe *recipe;
    EXPECT_OK(qm_recipe_load(file_of("r.yaml", text), &recipe, &err));
    const qm_selector *selector = recipe->overrides[0].selectors;
    assert_string_equal(selector->text, "caf\xc3\xa9");
    assert_string_equal(qm_path_name(selector->place), "r.yaml:6");
    qm_recipe_free(recipe);
}

TEST(a_target_cannot_take_the_name_of_a_float_platform)
{
    qm_error err;
    qm_target *target;
    const char *path =
        file_of("t.yaml", "{version: 1, name: fp16, formats: {}, configs: {}, patterns: []}");
    EXPECT_ERROR(qm_target_load(path, &target, &err), QM_ERR_FORMAT, "name of another platform");
}

TEST(bit_widths_keep_the_character_of_a_format)
{
    static const struct {
        const char *why;
        qm_dtype dtype;
        int min, max, bits;
        qm_dtype want_dtype;
        int want_min, want_max;
    } cases[] = {
        {"unsigned", QM_UINT8, 0, 255, 4, QM_UINT8, 0, 15},
        {"signed", QM_INT8, -128, 127, 4, QM_INT8, -8, 7},
        {"balanced stays so", QM_INT8, -127, 127, 2, QM_INT8, -1, 1},
        {"never more codes than the device has", QM_UINT8, 0, 127, 8, QM_UINT8, 0, 127},
        {"wide and signed", QM_INT16, -32768, 32767, 12, QM_INT16, -2048, 2047},
        {"float has no codes", QM_FLOAT32, 0, 0, 16, QM_FLOAT32, 0, 0},
    };
    for (size_t i = 0; i < QM_COUNT(cases); i++) {
        const qm_format given = {cases[i].dtype, cases[i].min, .max = cases[i].max};
        const qm_format got = qm_format_with_bits(given, cases[i].bits);
        EXPECT(got.dtype == cases[i].want_dtype && got.min == cases[i].want_min &&
                   got.max == cases[i].want_max,
               "%s: got %d..%d", cases[i].why, got.min, got.max);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bad_recipe_is_refused_with_its_place),
        cmocka_unit_test(a_recipe_may_come_from_a_windows_editor),
        cmocka_unit_test(a_target_cannot_take_the_name_of_a_float_platform),
        cmocka_unit_test(bit_widths_keep_the_character_of_a_format),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
