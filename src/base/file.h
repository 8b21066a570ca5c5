/* Mapping a file to read it, and writing a file whole or not at all. */
#ifndef QM_BASE_FILE_H
#define QM_BASE_FILE_H

#include <stdio.h>

#include "base/error.h"

typedef struct {
    const uint8_t *data;
    size_t size;
} qm_bytes;

/* Maps a regular file, read-only. An empty file gives a size of 0. */
qm_status qm_file_map(const char *path, qm_bytes *out, qm_error *err);
/* Accepts a zeroed qm_bytes too. */
void qm_file_unmap(qm_bytes *file);
/* Gives back the memory behind a part of a mapped file. The part stays readable. */
void qm_file_release(qm_bytes part);

/* What follows the last folder. */
const char *qm_path_name(const char *path);
/* Whether the path is relative, and never climbs out of the folder where it starts. */
bool qm_path_stays_inside(const char *path);

/* A file that is written beside its final path and takes that path only when it is complete. */
typedef struct {
    FILE *stream;
    char *path, *draft_path;
} qm_draft;

qm_status qm_draft_open(qm_draft *draft, const char *path, qm_error *err);
/* Puts the bytes on the disk, and reports any write to `stream` that failed. */
qm_status qm_draft_flush(qm_draft *draft, qm_error *err);
/* Flushes, closes the stream, and renames. */
qm_status qm_draft_commit(qm_draft *draft, qm_error *err);
/* Always called last. Deletes the draft unless it was committed. Accepts a zeroed draft. */
void qm_draft_close(qm_draft *draft);

#endif
