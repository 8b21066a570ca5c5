/* Mapping a file to read it, and writing a file whole or not at all. */
#ifndef QM_BASE_FILE_H
#define QM_BASE_FILE_H

#include <stdio.h>

#include "base/error.h"
#include "base/os.h"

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

/* Fails with errno's reason: "PATH: cannot ACTION: ...". */
qm_status qm_file_failure(const char *path, const char *action, qm_error *err);

/* A file that is written beside its final path and takes that path only when it is complete.
 * Signals that would end the process wait until the first of the open drafts is closed. So that
 * one is closed last. */
typedef struct {
    FILE *stream;
    char *path, *draft_path;
    qm_signals held;
} qm_draft;

qm_status qm_draft_open(qm_draft *draft, const char *path, qm_error *err);
/* Puts the bytes on the disk, and closes the stream. Fails if any write to it did, and if the
 * process is about to end. */
qm_status qm_draft_finish(qm_draft *draft, qm_error *err);
/* Finishes the draft, unless that is done, and renames it. */
qm_status qm_draft_commit(qm_draft *draft, qm_error *err);
/* Gives a finished draft a second name, which outlasts its commit. Where the file system cannot,
 * the twin's `draft_path` is empty. */
qm_status qm_draft_twin(const qm_draft *draft, qm_draft *twin, qm_error *err);
/* Leaves the file where it is when the draft is closed. */
void qm_draft_keep(qm_draft *draft);
/* Always called last. Deletes the draft unless it was committed. Accepts a zeroed draft. */
void qm_draft_close(qm_draft *draft);

#endif
