/* The text of a labels file, for three images and for three rows of an array. */
#include <sys/stat.h>

#include "data/labels.h"
#include "fuzz/subject.h"

/* Labels need only the names of images, so the files are empty. */
static const qm_data *images(void)
{
    static const char *const names[FUZZ_ITEMS] = {"images/a b.png", "images/cat/1.png",
                                                  "images/cat/\xc3\xa9.jpg"};
    static qm_data *data;
    if (data)
        return data;
    mkdir(fuzz_path("images"), 0700);
    mkdir(fuzz_path("images/cat"), 0700);
    for (size_t i = 0; i < FUZZ_ITEMS; i++)
        fuzz_file(names[i], (qm_bytes){(const uint8_t *)"", 0});
    qm_error err;
    const qm_port port = {"x", QM_FLOAT32, .shape = {4, {2, 3, 1, 1}}};
    const qm_data_options options = {sizeof options, .preprocess = QM_PREPROCESS_RAW};
    const qm_status status = qm_data_open_path(
        fuzz_path("images"), &(qm_signature){&port, .port_count = 1}, &options, &data, &err);
    FUZZ_CHECK(status == QM_OK, "%s", err.message);
    return data;
}

static bool has_labels_for(const char *path, const qm_data *data)
{
    qm_error err = {0};
    int64_t *classes;
    if (!fuzz_ok(qm_labels_read(path, data, &classes, &err), &err))
        return false;
    for (size_t i = 0; i < FUZZ_ITEMS; i++)
        FUZZ_CHECK(classes[i] >= 0, "item %zu has a negative class", i);
    free(classes);
    return true;
}

static void score(const char *path)
{
    qm_error err = {0};
    const qm_comparison *comparison;
    const qm_compare_options options = {sizeof options, .threads = 1, .labels = path};
    const qm_model *model = fuzz_subject();
    if (!fuzz_ok(qm_compare(model, model, fuzz_subject_data(), &options, &comparison, &err), &err))
        return;
    FUZZ_CHECK(comparison->top1_float >= 0 && comparison->top1_float <= 100, "top-1 is %g",
               comparison->top1_float);
    qm_report_free(comparison);
}

void fuzz_one(qm_bytes input)
{
    const char *path = fuzz_file("labels.txt", input);
    has_labels_for(path, images());
    if (has_labels_for(path, fuzz_subject_data()))
        score(path);
}
