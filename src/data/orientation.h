/* Cameras store pixels as the sensor lay, and note in EXIF which way is up. */
#ifndef QM_DATA_ORIENTATION_H
#define QM_DATA_ORIENTATION_H

#include "data/image.h"

enum { QM_UPRIGHT = 1 };

/* From 1 to 8. `exif` starts at the TIFF header. A damaged one reads as upright, as in viewers. */
int qm_orientation_read(qm_bytes exif);

/* Turns and mirrors the image so that it is upright. */
qm_status qm_orientation_apply(qm_image *image, int orientation, qm_error *err);

#endif
