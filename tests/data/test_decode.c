/* From image files to upright pixels. The interop tests compare many more forms with Pillow. */
#include <string.h>

#include "data/data_files.h"
#include "data/orientation.h"

static qm_image must_load(const char *path, size_t channels)
{
    qm_error err;
    qm_image image;
    EXPECT_OK(qm_image_load(path, channels, &image, &err));
    return image;
}

TEST(every_kind_of_pixel_becomes_rgb_or_grey)
{
    static const struct {
        const char *why;
        bool is_jpeg;
        uint8_t channels, stored[4], wanted_channels, want[3];
    } cases[] = {
        {"grey PNG is spread", false, 1, {7}, 3, {7, 7, 7}},
        {"alpha is dropped, not blended", false, 4, {1, 2, 3, 0}, 3, {1, 2, 3}},
        {"colour becomes luma", false, 3, {255, 0, 100}, 1, {88}},
        {"grey JPEG is spread", true, 1, {7}, 3, {7, 7, 7}},
        {"inks are stored inverted", true, 4, {255, 0, 100, 128}, 3, {128, 0, 50}},
    };
    for (size_t i = 0; i < QM_COUNT(cases); i++) {
        const qm_image stored = {(uint8_t *)cases[i].stored, 1, 1, cases[i].channels};
        /* Each has the other's extension, since the content decides. */
        const char *path =
            cases[i].is_jpeg ? save_jpeg("a.png", &stored, 0) : save_png("a.jpg", &stored);
        const qm_image image = must_load(path, cases[i].wanted_channels);
        EXPECT(memcmp(image.pixels, cases[i].want, image.channels) == 0, "%s", cases[i].why);
        free(image.pixels);
    }
}

TEST(exif_turns_the_image_upright)
{
    /* The stored rows are "abc" and "def". */
    static const char *const upright[] = {"abcdef", "abcdef", "cbafed", "fedcba", "defabc",
                                          "adbecf", "daebfc", "fcebda", "cfbead", "abcdef"};
    enum { STEP = 40 }; /* far more than JPEG loses */
    uint8_t pixels[6];
    for (size_t i = 0; i < sizeof pixels; i++)
        pixels[i] = (uint8_t)(i * STEP + STEP / 2);
    for (int orientation = 0; orientation < (int)QM_COUNT(upright); orientation++) {
        const qm_image stored = {pixels, 2, 3, 1};
        const qm_image image = must_load(save_jpeg("turned.jpg", &stored, orientation), 1);
        char got[7] = "";
        for (size_t i = 0; i < sizeof pixels; i++)
            got[i] = (char)('a' + image.pixels[i] / STEP);
        assert_string_equal(got, upright[orientation]);
        assert_int_equal(image.height, orientation >= 5 && orientation <= 8 ? 3 : 2);
        free(image.pixels);
    }
}

TEST(damaged_exif_reads_as_upright)
{
    static const uint8_t exif[] = "II*\0\x08\0\0\0\1\0\x12\x01\3\0\1\0\0\0\6";
    for (size_t size = 0; size < sizeof exif; size++)
        assert_int_equal(qm_orientation_read((qm_bytes){exif, size}), QM_UPRIGHT);
    assert_int_equal(qm_orientation_read((qm_bytes){exif, sizeof exif}), 6);
}

TEST(a_file_cut_anywhere_is_an_error)
{
    rng source = {1};
    uint8_t pixels[16 * 16 * QM_RGB];
    for (size_t i = 0; i < sizeof pixels; i++)
        pixels[i] = (uint8_t)random_int(&source, 0, UINT8_MAX);
    const qm_image noise = {pixels, 16, 16, QM_RGB};
    const char *paths[] = {save_jpeg("whole.jpg", &noise, 0), save_png("whole.png", &noise)};
    static const long sizes[] = {20, 100, 700, -20};
    for (size_t i = 0; i < QM_COUNT(paths); i++)
        for (size_t j = 0; j < QM_COUNT(sizes); j++) {
            qm_error err = {""};
            qm_image image;
            EXPECT_ERROR(qm_image_load(save_start_of("cut", paths[i], sizes[j]), 3, &image, &err),
                         QM_ERR_FORMAT, "truncated");
            free(image.pixels);
        }
}

TEST(a_huge_image_is_refused_before_it_is_allocated)
{
    qm_error err;
    qm_image image = {NULL, 60000, 60000, QM_RGB};
    EXPECT_ERROR(qm_image_alloc(&image, &err), QM_ERR_UNSUPPORTED, "60000x60000 pixels");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_pixel_becomes_rgb_or_grey),
        cmocka_unit_test(exif_turns_the_image_upright),
        cmocka_unit_test(damaged_exif_reads_as_upright),
        cmocka_unit_test(a_file_cut_anywhere_is_an_error),
        cmocka_unit_test(a_huge_image_is_refused_before_it_is_allocated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
