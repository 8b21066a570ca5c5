/* JPEG through libjpeg, whose own handlers would print and exit. */
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

#include "data/orientation.h"

enum {
    CMYK = 4,
    EXIF_MARKER = JPEG_APP0 + 1,
    MAX_SCANS = 500 /* encoders write about ten, and each costs a pass over the image */
};

typedef struct {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    qm_bytes exif; /* in the file; NULL until it is found */
    jmp_buf escape;
    qm_status failure;
    qm_error *err;
} jpeg_decoder;

static void on_error(j_common_ptr jpeg)
{
    jpeg_decoder *decoder = jpeg->client_data;
    char cause[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, cause);
    if (jpeg->err->msg_code == JERR_OUT_OF_MEMORY)
        decoder->failure = QM_NOMEM(decoder->err);
    else if (jpeg->err->msg_code == JWRN_JPEG_EOF)
        decoder->failure = QM_FAIL(decoder->err, QM_ERR_FORMAT, "the JPEG image is truncated");
    else
        decoder->failure = QM_FAIL(decoder->err, QM_ERR_FORMAT, "cannot decode JPEG: %s", cause);
    longjmp(decoder->escape, 1);
}

/* libjpeg only warns of lost data, and makes up the pixels. These few warnings lose none. */
static void on_message(j_common_ptr jpeg, int level)
{
    const int code = jpeg->err->msg_code;
    const bool harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR ||
                          code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL;
    if (level < 0 && !harmless)
        on_error(jpeg);
}

static void on_progress(j_common_ptr jpeg)
{
    jpeg_decoder *decoder = jpeg->client_data;
    if (decoder->jpeg.input_scan_number <= MAX_SCANS)
        return;
    decoder->failure = QM_FAIL(decoder->err, QM_ERR_UNSUPPORTED,
                               "the JPEG image has more than %d scans", MAX_SCANS);
    longjmp(decoder->escape, 1);
}

/* jpeg_save_markers() would copy them all, in a time that grows with the square of their number.
 * The source's buffer is the rest of the file. */
static boolean on_exif_marker(j_decompress_ptr jpeg)
{
    static const char name[] = "Exif\0"; /* XMP uses the same marker */
    enum { LENGTH_BYTES = 2, EXIF_AT = LENGTH_BYTES + sizeof name };
    jpeg_decoder *decoder = jpeg->client_data;
    const qm_bytes rest = {jpeg->src->next_input_byte, jpeg->src->bytes_in_buffer};
    const size_t length = rest.size < LENGTH_BYTES ? SIZE_MAX : rest.data[0] * 256U + rest.data[1];
    if (length > rest.size)
        ERREXIT(jpeg, JWRN_JPEG_EOF);
    else if (!decoder->exif.data && length >= EXIF_AT &&
             memcmp(rest.data + LENGTH_BYTES, name, sizeof name) == 0)
        decoder->exif = (qm_bytes){rest.data + EXIF_AT, length - EXIF_AT};
    jpeg->src->skip_input_data(jpeg, length < LENGTH_BYTES ? LENGTH_BYTES : (long)length);
    return TRUE;
}

/* JPEG files follow Adobe in storing each ink inverted, so a colour is its ink times the black. */
static void cmyk_to_rgb(qm_image *image)
{
    const size_t count = image->height * image->width;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *inks = image->pixels + i * CMYK;
        for (size_t c = 0; c < QM_RGB; c++)
            image->pixels[i * QM_RGB + c] = (uint8_t)((inks[c] * inks[CMYK - 1] + 127) / 255);
    }
    image->channels = QM_RGB;
}

static qm_status read_pixels(j_decompress_ptr jpeg, qm_image *out, qm_error *err)
{
    const bool has_inks = jpeg->num_components == CMYK;
    *out = (qm_image){NULL, jpeg->image_height, jpeg->image_width, has_inks ? CMYK : QM_RGB};
    QM_TRY(qm_image_alloc(out, err));
    jpeg->out_color_space = has_inks ? JCS_CMYK : JCS_RGB;
    jpeg_start_decompress(jpeg);
    while (jpeg->output_scanline < jpeg->output_height) {
        JSAMPROW row = out->pixels + jpeg->output_scanline * out->width * out->channels;
        jpeg_read_scanlines(jpeg, &row, 1);
    }
    if (has_inks)
        cmyk_to_rgb(out);
    return QM_OK;
}

/* All state lives in the caller's frame, where longjmp() leaves it defined. */
static qm_status decode(jpeg_decoder *decoder, qm_bytes file, qm_image *out, int *orientation)
{
    if (setjmp(decoder->escape))
        return decoder->failure;
    jpeg_create_decompress(&decoder->jpeg);
    decoder->jpeg.progress = &decoder->progress;
    jpeg_mem_src(&decoder->jpeg, file.data, file.size);
    jpeg_set_marker_processor(&decoder->jpeg, EXIF_MARKER, on_exif_marker);
    jpeg_read_header(&decoder->jpeg, TRUE);
    *orientation = qm_orientation_read(decoder->exif);
    return read_pixels(&decoder->jpeg, out, decoder->err);
}

qm_status qm_jpeg_decode(qm_bytes file, qm_image *out, int *orientation, qm_error *err)
{
    jpeg_decoder decoder = {.progress.progress_monitor = on_progress, .err = err};
    decoder.jpeg.client_data = &decoder;
    decoder.jpeg.err = jpeg_std_error(&decoder.errors);
    decoder.errors.error_exit = on_error;
    decoder.errors.emit_message = on_message;
    const qm_status status = decode(&decoder, file, out, orientation);
    jpeg_destroy_decompress(&decoder.jpeg);
    return status;
}
