#include "support/check.h"

#include <dirent.h>
#include <math.h>
#include <stdatomic.h>

#include "base/file.h"
#include "base/map.h"
#include "base/tensor.h"
#include "base/text.h"
#include "base/threads.h"

TEST(short_floats_round_to_nearest_even)
{
    static const struct {
        const char *why;
        double value;
        qm_dtype dtype;
        uint16_t bits;
    } cases[] = {
        {"one", 1, QM_FLOAT16, 0x3c00},
        {"the sign of zero stays", -0.0, QM_FLOAT16, 0x8000},
        {"a tie goes down to even", 2049, QM_FLOAT16, 0x6800},
        {"a tie goes up to even", 2051, QM_FLOAT16, 0x6802},
        {"the smallest subnormal", 0x1p-24, QM_FLOAT16, 0x0001},
        {"the largest finite value", 65519, QM_FLOAT16, 0x7bff},
        {"overflow is infinity", 65520, QM_FLOAT16, 0x7c00},
        {"bfloat16 is the top of a float", -2.5, QM_BFLOAT16, 0xc020},
    };
    for (size_t i = 0; i < QM_COUNT(cases); i++) {
        uint16_t bits;
        qm_store_double(cases[i].dtype, &bits, 0, cases[i].value);
        EXPECT(bits == cases[i].bits, "%s: got %04x", cases[i].why, bits);
    }
}

TEST(every_float16_survives_a_round_trip)
{
    for (unsigned code = 0; code <= UINT16_MAX; code++) {
        uint16_t bits = (uint16_t)code;
        const double value = qm_load_double(QM_FLOAT16, &bits, 0);
        qm_store_double(QM_FLOAT16, &bits, 0, value);
        EXPECT(isnan(value) ? (code & 0x7fff) > 0x7c00 : bits == code, "code %04x", code);
    }
}

TEST(shapes_that_cannot_be_counted_are_refused)
{
    qm_error err = {0};
    EXPECT_OK(qm_shape_check(&(qm_shape){2, {0, 5}}, &err));
    EXPECT_ERROR(qm_shape_check(&(qm_shape){1, {-2}}, &err), QM_ERR_FORMAT, "negative");
    EXPECT_ERROR(qm_shape_check(&(qm_shape){3, {0, INT64_MAX, 4}}, &err), QM_ERR_UNSUPPORTED,
                 "too large");
    assert_string_equal(qm_shape_text(&(qm_shape){2, {QM_UNKNOWN, 3}}).text, "[?,3]");
}

TEST(a_map_keeps_its_entries_as_it_grows)
{
    qm_arena arena = {0};
    qm_map map = {0};
    for (int i = 0; i < 1000; i++) {
        char *key = qm_arena_printf(&arena, "key %d", i);
        assert_true(qm_map_put(&map, key, key));
    }
    assert_string_equal(qm_map_get(&map, "key 7"), "key 7");
    assert_string_equal(qm_map_get(&map, "key 999"), "key 999");
    assert_null(qm_map_get(&map, "key 1000"));
    qm_map_free(&map);
    qm_arena_free(&arena);
}

static void write_draft(const char *path, const char *text, bool commit)
{
    qm_error err = {0};
    qm_draft draft;
    EXPECT_OK(qm_draft_open(&draft, path, &err));
    assert_true(fputs(text, draft.stream) >= 0);
    if (commit)
        EXPECT_OK(qm_draft_commit(&draft, &err));
    qm_draft_close(&draft);
}

TEST(an_abandoned_draft_leaves_the_old_file_and_nothing_else)
{
    qm_error err = {0};
    write_draft(scratch_path("out"), "first", true);
    write_draft(scratch_path("out"), "second", false);
    qm_bytes file;
    EXPECT_OK(qm_file_map(scratch_path("out"), &file, &err));
    assert_int_equal(file.size, 5);
    assert_memory_equal(file.data, "first", 5);
    qm_file_unmap(&file);

    DIR *folder = opendir(scratch_path(""));
    EXPECT(folder, "no folder");
    int entries = 0;
    while (readdir(folder))
        entries++;
    closedir(folder);
    assert_int_equal(entries, 3); /* with . and .. */
}

static void count_visit(void *context, size_t item, size_t worker)
{
    atomic_int *visits = context;
    visits[item] += worker < 3 ? 1 : 100;
}

TEST(threads_visit_each_item_once)
{
    qm_error err = {0};
    qm_threads threads;
    atomic_int visits[500] = {0};
    EXPECT_OK(qm_threads_start(&threads, 3, &err));
    qm_threads_run(&threads, QM_COUNT(visits), count_visit, visits);
    qm_threads_stop(&threads);
    for (size_t i = 0; i < QM_COUNT(visits); i++)
        assert_int_equal(visits[i], 1);
}

TEST(only_near_names_are_suggested)
{
    qm_error near = {0}, far = {0};
    qm_suggestion typo = {.typed = "patern"}, stranger = {.typed = "banana"};
    qm_suggestion_offer(&typo, "name");
    qm_suggestion_offer(&typo, "pattern");
    qm_suggestion_offer(&stranger, "pattern");
    qm_suggestion_append(&typo, &near);
    qm_suggestion_append(&stranger, &far);
    assert_string_equal(near.message, "; did you mean 'pattern'?");
    assert_string_equal(far.message, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_floats_round_to_nearest_even),
        cmocka_unit_test(every_float16_survives_a_round_trip),
        cmocka_unit_test(shapes_that_cannot_be_counted_are_refused),
        cmocka_unit_test(a_map_keeps_its_entries_as_it_grows),
        cmocka_unit_test(an_abandoned_draft_leaves_the_old_file_and_nothing_else),
        cmocka_unit_test(threads_visit_each_item_once),
        cmocka_unit_test(only_near_names_are_suggested),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
