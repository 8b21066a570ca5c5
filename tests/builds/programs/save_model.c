/* Loads a model, and saves it with external data in FOLDER, over an earlier copy. It goes by way of
 * a name that is not ASCII, which stands here because Windows would recode it in `argv`.
 *
 *   save_model MODEL.onnx FOLDER        writes FOLDER/copy.onnx */
#include <stdio.h>

#include <qmill/qmill.h>

static bool copy(const char *from, const char *to)
{
    const qm_save_options options = {sizeof options, .external_data = true};
    qm_error err;
    qm_model *model;
    const bool done = qm_model_load(from, &model, &err) == QM_OK &&
                      qm_model_save(model, to, &options, &err) == QM_OK &&
                      qm_model_save(model, to, &options, &err) == QM_OK;
    if (!done)
        (void)fprintf(stderr, "%s\n", err.message);
    qm_model_free(model);
    return done;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    char between[1024], last[1024];
    (void)snprintf(between, sizeof between, "%s/\xe6\xa8\xa1\xe5\x9e\x8b.onnx", argv[2]);
    (void)snprintf(last, sizeof last, "%s/copy.onnx", argv[2]);
    return !copy(argv[1], between) || !copy(between, last);
}
