#include "faults/subjects.h"

const char convolutional[] =
    "c = Conv x[?,3,?,?] w~[4,3,3,3] pads={1,1,1,1};"
    "n = BatchNormalization c gamma~[4] beta~[4] mean~[4] variance~[4]; r = Relu n;"
    "d = Conv r dw~[4,1,3,3] db~[4] group=4 pads={1,1,1,1}; a = Add d r;"
    "p = MaxPool a kernel_shape={2,2} strides={2,2}; g = GlobalAveragePool p; f = Flatten g;"
    "y = Gemm f m~[4,3] b~[3]; out y[?,3]";

const char transformer[] =
    "n = LayerNormalization x[?,?,16] gamma~[16] beta~[16];"
    "q = MatMul n wq~[16,16]; t = Transpose n perm={0,2,1}; s = MatMul q t; e = Mul s 0.25;"
    "p = Softmax e; m = MatMul p n; a = Add m x; h = MatMul a wh~[16,16]; g = Gelu h;"
    "y = MatMul g wy~[16,4]; out y[?,?,4]";

const char *stored(const char *name)
{
    static qm_arena paths;
    return qm_arena_printf(&paths, STORED "%s", name);
}

qm_tensor random_input(qm_shape shape)
{
    static float numbers[1 << 16];
    static rng source;
    for (size_t i = source.state ? QM_COUNT(numbers) : 0; i < QM_COUNT(numbers); i++)
        numbers[i] = random_float(&source, -1, 1);
    assert_true(qm_shape_count(&shape) <= QM_COUNT(numbers));
    return (qm_tensor){QM_FLOAT32, shape, numbers};
}

qm_data *random_samples(const qm_model *model, qm_shape shape)
{
    qm_error err;
    qm_data *data;
    shape.dims[0] = 4;
    const qm_tensor batch = random_input(shape);
    EXPECT_OK(qm_data_from_arrays(&batch, 1, model, &data, &err));
    return data;
}

qm_model *quantized_sketch(const char *text, qm_shape shape, qm_quantize_options options)
{
    qm_error err;
    qm_model *model = sketch_model(text), *quantized;
    qm_data *data = random_samples(model, shape);
    options.size = sizeof options;
    EXPECT_OK(qm_quantize(model, data, &options, &quantized, NULL, &err));
    qm_data_free(data);
    qm_model_free(model);
    return quantized;
}
