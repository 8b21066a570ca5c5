#include "data/data_files.h"

#include <png.h>
#include <string.h>
#include <sys/stat.h>

#include <jpeglib.h>

#include "data/npy_header.h"

qm_shape shape_from_text(const char *text)
{
    if (strcmp(text, "[...]") == 0)
        return (qm_shape){.rank = QM_UNKNOWN};
    qm_shape shape = {0};
    for (const char *at = text; *at != ']' && at[1] != ']'; at += 1 + strcspn(at + 1, ",]"))
        shape.dims[shape.rank++] = at[1] == '?' ? QM_UNKNOWN : strtol(at + 1, NULL, 10);
    return shape;
}

static const char *path_with_folders(const char *name)
{
    char folder[256];
    for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/')) {
        (void)snprintf(folder, sizeof folder, "%.*s", (int)(slash - name), name);
        mkdir(scratch_path(folder), 0777);
    }
    return scratch_path(name);
}

const char *save_bytes(const char *name, const void *bytes, size_t size)
{
    path_with_folders(name);
    return scratch_file(name, bytes, size);
}

const char *save_text(const char *name, const char *text)
{
    return save_bytes(name, text, strlen(text));
}

static void append_bytes(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "ab");
    EXPECT(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0, "%s", path);
}

const char *save_raw_npy(const char *name, int version, const char *header, qm_bytes elements)
{
    uint8_t start[12] = "\x93NUMPY";
    start[6] = (uint8_t)version;
    start[8] = (uint8_t)strlen(header);
    const char *path = save_bytes(name, start, version == 1 ? 10 : 12);
    append_bytes(path, header, strlen(header));
    append_bytes(path, elements.data, elements.size);
    return path;
}

const char *save_ramp(const char *name, qm_dtype dtype, const char *shape, double first)
{
    qm_error err;
    qm_tensor ramp = {dtype, shape_from_text(shape), NULL};
    EXPECT_OK(qm_tensor_alloc(&ramp, &err));
    for (size_t i = 0; i < qm_tensor_count(&ramp); i++)
        qm_store_double(dtype, ramp.data, i, first + (double)i);
    const qm_npy_prefix prefix = qm_npy_header_write(dtype, &ramp.shape);
    const char *path = save_bytes(name, prefix.bytes, prefix.size);
    append_bytes(path, ramp.data, qm_tensor_bytes(&ramp));
    free(ramp.data);
    return path;
}

const char *save_zip(const char *name, bool deflate, const char *const *members)
{
    const char *path = path_with_folders(name);
    zip_t *archive = zip_open(path, ZIP_CREATE | ZIP_TRUNCATE, NULL);
    EXPECT(archive, "%s", path);
    for (size_t i = 0; members[2 * i]; i++) {
        zip_file_add(archive, members[2 * i], zip_source_file(archive, members[2 * i + 1], 0, 0),
                     0);
        zip_set_file_compression(archive, i, deflate ? ZIP_CM_DEFLATE : ZIP_CM_STORE, 0);
    }
    EXPECT(zip_close(archive) == 0, "%s", path);
    return path;
}

const char *save_start_of(const char *name, const char *path, long size)
{
    qm_error err;
    qm_bytes file;
    EXPECT_OK(qm_file_map(path, &file, &err));
    const char *start = save_bytes(name, file.data, (size_t)size + (size < 0 ? file.size : 0));
    qm_file_unmap(&file);
    return start;
}

const char *save_png(const char *name, const qm_image *image)
{
    static const png_uint_32 formats[] = {
        [1] = PNG_FORMAT_GRAY, [3] = PNG_FORMAT_RGB, [4] = PNG_FORMAT_RGBA};
    png_image png = {.version = PNG_IMAGE_VERSION,
                     .width = (png_uint_32)image->width,
                     .height = (png_uint_32)image->height,
                     .format = formats[image->channels]};
    const char *path = path_with_folders(name);
    EXPECT(png_image_write_to_file(&png, path, 0, image->pixels, 0, NULL), "%s", png.message);
    return path;
}

const char *save_grey_png(const char *name, uint8_t grey)
{
    return save_png(name, &(qm_image){&grey, 1, 1, 1});
}

static void write_orientation(j_compress_ptr jpeg, int orientation)
{
    uint8_t exif[] = "Exif\0\0MM\0*\0\0\0\x08\0\1\x01\x12\0\3\0\0\0\1\0?\0\0\0\0\0";
    *(uint8_t *)memchr(exif, '?', sizeof exif) = (uint8_t)orientation;
    jpeg_write_marker(jpeg, JPEG_APP0 + 1, exif, sizeof exif);
}

const char *save_jpeg(const char *name, const qm_image *image, int orientation)
{
    static const J_COLOR_SPACE spaces[] = {[1] = JCS_GRAYSCALE, [3] = JCS_RGB, [4] = JCS_CMYK};
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
    uint8_t *bytes = NULL;
    unsigned long size = 0;
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, &bytes, &size);
    jpeg.image_height = (JDIMENSION)image->height;
    jpeg.image_width = (JDIMENSION)image->width;
    jpeg.input_components = (int)image->channels;
    jpeg.in_color_space = spaces[image->channels];
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, 100, TRUE);
    jpeg_start_compress(&jpeg, TRUE);
    if (orientation)
        write_orientation(&jpeg, orientation);
    for (size_t y = 0; y < image->height; y++)
        jpeg_write_scanlines(&jpeg, &(JSAMPROW){image->pixels + y * image->width * image->channels},
                             1);
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    const char *path = save_bytes(name, bytes, size);
    free(bytes);
    return path;
}

qm_data *must_open(const char *path, const qm_port *ports, size_t count,
                   const qm_data_options *options)
{
    qm_error err;
    qm_data *data;
    EXPECT_OK(
        qm_data_open_path(path, &(qm_signature){ports, .port_count = count}, options, &data, &err));
    return data;
}

qm_sample must_read(qm_data *data)
{
    qm_error err;
    qm_sample sample;
    EXPECT_OK(qm_data_next(data, &sample, &err));
    EXPECT(sample.inputs, "the samples ended early");
    return sample;
}

qm_status read_through(const char *path, const qm_port *ports, size_t count,
                       const qm_data_options *options, qm_error *err)
{
    qm_data *data;
    *err = (qm_error){"no error"};
    QM_TRY(
        qm_data_open_path(path, &(qm_signature){ports, .port_count = count}, options, &data, err));
    qm_sample sample;
    qm_status status;
    do
        status = qm_data_next(data, &sample, err);
    while (sample.inputs);
    qm_data_free(data);
    return status;
}

void expect_elements(const qm_tensor *tensor, const double *want, size_t count, const char *why)
{
    EXPECT(qm_tensor_count(tensor) >= count, "%s: too few elements", why);
    for (size_t i = 0; i < count; i++)
        EXPECT(qm_tensor_double(tensor, i) == want[i], "%s: element %zu is %g, not %g", why, i,
               qm_tensor_double(tensor, i), want[i]);
}
