/* The bytes of a .npy, .npz, TensorProto, JPEG or PNG file, as samples for models of many kinds. */
#include <endian.h>
#include <string.h>

#include "base/memory.h"
#include "data/content.h"
#include "data/data.h"
#include "fuzz/fuzz.h"

#define OPEN QM_UNKNOWN

enum { MOST_SAMPLES = 16, MOST_TENSOR_BYTES = 1 << 18 };

static const qm_port array_ports[] = {
    {"x", QM_FLOAT32, .shape = {2, {OPEN, OPEN}}},
    {"x", QM_FLOAT16, .shape = {2, {4, 3}}},
    {"x", QM_INT8, .shape = {1, {OPEN}}, .scale = 0.5F, .zero_point = -3},
    {"x", QM_BFLOAT16, .shape = {.rank = OPEN}},
    {"x", QM_BOOL, .shape = {.rank = OPEN}},
    {"x", QM_INT64, .shape = {2, {OPEN, 3}}},
    {"rate", QM_UINT16, .shape = {0}},
    {"state", QM_FLOAT32, .shape = {3, {OPEN, 2, OPEN}}},
};

static const qm_signature array_signatures[] = {
    {&array_ports[0], .port_count = 1},
    {&array_ports[1], .port_count = 1},
    {&array_ports[2], .port_count = 1},
    {&array_ports[3], .port_count = 1},
    {&array_ports[4], .port_count = 1},
    {&array_ports[5], .port_count = 1},
    {&array_ports[5], 3, &(const qm_state){.input = 2}, 1},
};

static const struct {
    qm_port port;
    qm_data_options options;
} image_uses[] = {
    {{"x", QM_FLOAT32, .shape = {4, {1, 3, 7, 7}}}, {.preprocess = QM_PREPROCESS_IMAGENET}},
    {{"x", QM_UINT8, .shape = {4, {2, 5, 9, 1}}}, {.preprocess = QM_PREPROCESS_RAW}},
    {{"x", QM_FLOAT16, .shape = {4, {1, 8, 6, 3}}}, {.letterbox = true, .bgr = true}},
    {{"x", QM_FLOAT32, .shape = {4, {OPEN, 1, OPEN, OPEN}}}, {.crop = {5, 12}}},
    {{"x", QM_INT8, .shape = {4, {1, 3, 2, 2}}, .scale = 0.1F}, {.resize = {300}}},
};

/* Copying shows the sanitizer a tensor that is smaller than its shape. */
static void check_sample(const qm_signature *signature, const qm_sample *sample)
{
    for (size_t i = 0; i < signature->port_count; i++) {
        qm_error err;
        qm_tensor copy;
        FUZZ_CHECK(qm_port_check(&signature->ports[i], &sample->inputs[i], &err) == QM_OK &&
                       qm_tensor_copy(&copy, &sample->inputs[i], &err) == QM_OK,
                   "%s", err.message);
        free(copy.data);
    }
}

/* Callers size their arrays by the counts, so the samples must agree with those. */
static void read_samples(qm_data *data)
{
    const size_t count = qm_data_sample_count(data);
    size_t rows = 0;
    for (size_t i = 0; i < count; i++) {
        qm_error err = {0};
        qm_sample sample;
        if (i == MOST_SAMPLES || !fuzz_ok(qm_data_next(data, &sample, &err), &err))
            return;
        FUZZ_CHECK(sample.inputs, "sample %zu of %zu is missing", i, count);
        check_sample(qm_data_signature(data), &sample);
        rows += sample.rows - sample.padding;
    }
    FUZZ_CHECK(count > 0 && rows == qm_data_row_count(data), "%zu samples held %zu rows, not %zu",
               count, rows, qm_data_row_count(data));
}

static void read_file(const char *path, const qm_signature *signature, qm_data_options options)
{
    qm_error err = {0};
    qm_data *data;
    options.size = sizeof options;
    if (!fuzz_ok(qm_data_open_path(path, signature, &options, &data, &err), &err))
        return;
    read_samples(data);
    qm_data_free(data);
}

static uint32_t crc_of(const uint8_t *bytes, size_t size)
{
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++) {
        crc ^= bytes[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1) * 0xedb88320;
    }
    return ~crc;
}

/* A chunk is a length, a type, its data, and a checksum that would stop every mutation. */
static void mend_png(uint8_t *file, size_t size)
{
    enum { FIRST_CHUNK = 8, FIELD = 4, FRAME = 3 * FIELD };
    uint32_t field;
    for (size_t at = FIRST_CHUNK, length; at + FRAME <= size; at += FRAME + length) {
        memcpy(&field, file + at, FIELD);
        if ((length = be32toh(field)) > size - at - FRAME)
            return;
        field = htobe32(crc_of(file + at + FIELD, FIELD + length));
        memcpy(file + at + FRAME - FIELD + length, &field, FIELD);
    }
}

/* Decoding is slow, so an image gets only the one use that its length chooses. */
static void read_image(qm_bytes input, qm_content content)
{
    uint8_t *file = malloc(input.size);
    FUZZ_CHECK(file, "no memory for the file");
    memcpy(file, input.data, input.size);
    if (content == QM_CONTENT_PNG)
        mend_png(file, input.size);
    const size_t use = input.size % QM_COUNT(image_uses);
    read_file(fuzz_file("image", (qm_bytes){file, input.size}),
              &(qm_signature){&image_uses[use].port, .port_count = 1}, image_uses[use].options);
    free(file);
}

void fuzz_one(qm_bytes input)
{
    fuzz_limit_tensors(MOST_TENSOR_BYTES);
    qm_content content;
    const bool is_proto =
        qm_content_of_bytes(input, QM_CONTENT_ARRAYS | QM_CONTENT_IMAGE, &content, NULL) != QM_OK;
    if (!is_proto && content & QM_CONTENT_IMAGE) {
        read_image(input, content);
        return;
    }
    const char *path = fuzz_file(is_proto ? "input_0.pb" : "arrays", input);
    for (size_t i = 0; i < QM_COUNT(array_signatures); i++)
        read_file(path, &array_signatures[i], (qm_data_options){0});
}
