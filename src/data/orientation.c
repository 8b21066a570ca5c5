#include "data/orientation.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

/* Where an upright pixel is stored: swap its coordinates, then count from the far edges. */
static const struct {
    bool swap, from_bottom, from_right;
} layouts[] = {
    [1] = {false, false, false}, [2] = {false, false, true}, [3] = {false, true, true},
    [4] = {false, true, false},  [5] = {true, false, false}, [6] = {true, true, false},
    [7] = {true, true, true},    [8] = {true, false, true},
};

/* A number in the byte order that the header names, or 0 past the end. */
static size_t read_number(qm_bytes exif, size_t at, size_t size)
{
    if (at > exif.size || size > exif.size - at)
        return 0;
    const bool big_endian = exif.data[0] == 'M';
    size_t number = 0;
    for (size_t i = 0; i < size; i++)
        number = number << 8 | exif.data[at + (big_endian ? i : size - 1 - i)];
    return number;
}

int qm_orientation_read(qm_bytes exif)
{
    enum { DIRECTORY_OFFSET_AT = 4, ENTRY_BYTES = 12, VALUE_AT = 8, ORIENTATION_TAG = 0x112 };
    const size_t directory = read_number(exif, DIRECTORY_OFFSET_AT, 4);
    const size_t count = read_number(exif, directory, 2);
    for (size_t i = 0, entry = directory + 2; i < count; i++, entry += ENTRY_BYTES) {
        const size_t value = read_number(exif, entry + VALUE_AT, 2);
        if (read_number(exif, entry, 2) == ORIENTATION_TAG && value > 0 &&
            value < QM_COUNT(layouts))
            return (int)value;
    }
    return QM_UPRIGHT;
}

static const uint8_t *stored_pixel(const qm_image *stored, int orientation, size_t y, size_t x)
{
    size_t row = layouts[orientation].swap ? x : y;
    size_t column = layouts[orientation].swap ? y : x;
    if (layouts[orientation].from_bottom)
        row = stored->height - 1 - row;
    if (layouts[orientation].from_right)
        column = stored->width - 1 - column;
    return stored->pixels + (row * stored->width + column) * stored->channels;
}

qm_status qm_orientation_apply(qm_image *image, int orientation, qm_error *err)
{
    if (orientation == QM_UPRIGHT)
        return QM_OK;
    const bool swap = layouts[orientation].swap;
    qm_image upright = {NULL, swap ? image->width : image->height,
                        swap ? image->height : image->width, image->channels};
    QM_TRY(qm_image_alloc(&upright, err));
    uint8_t *to = upright.pixels;
    for (size_t y = 0; y < upright.height; y++)
        for (size_t x = 0; x < upright.width; x++, to += upright.channels)
            memcpy(to, stored_pixel(image, orientation, y, x), upright.channels);
    free(image->pixels);
    *image = upright;
    return QM_OK;
}
