/* The bytes of an ONNX file. */
#include "fuzz/fuzz.h"

void fuzz_one(qm_bytes input)
{
    qm_error err = {0};
    qm_model *model;
    if (fuzz_ok(qm_model_from_bytes(input.data, input.size, "m.onnx", &model, &err), &err))
        qm_model_free(model);
}
