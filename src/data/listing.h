/* Finding the data files at a path. */
#ifndef QM_DATA_LISTING_H
#define QM_DATA_LISTING_H

#include "base/memory.h"

typedef enum { QM_FILES_OTHER, QM_FILES_ARRAYS, QM_FILES_PROTOS, QM_FILES_IMAGES } qm_file_kind;

typedef struct {
    const char *path;
    const char *name; /* the end of `path` that lies below the listed folder */
} qm_listed_file;

typedef struct {
    qm_listed_file *items; /* at least one, all of one kind */
    size_t count;
    qm_file_kind kind;
    bool is_folder;
} qm_listing;

/* Lists a single file, or the data files in and below a folder in bytewise order of names. */
qm_status qm_listing_read(const char *path, qm_arena *arena, qm_listing *out, qm_error *err);

#endif
