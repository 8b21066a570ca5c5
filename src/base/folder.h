/* Writing several files into a folder: all of them, or none. */
#ifndef QM_BASE_FOLDER_H
#define QM_BASE_FOLDER_H

#include <dirent.h>

#include "base/memory.h"
#include "base/os.h"

/* Files are written in a hidden folder inside `path`, and move out of it together. Signals that
 * would end the process wait until it is closed. */
typedef struct {
    const char *path, *staging, *new; /* the files wait in `new`, inside `staging` */
    DIR *staged;                      /* kept open, so that cleaning up needs no memory */
    bool created;                     /* `path` did not exist before */
    qm_signals held;
    QM_VEC(const char *) protected_files;
    qm_arena arena;
} qm_folder;

/* Borrows `path`, and creates that folder if its parent exists. */
qm_status qm_folder_open(qm_folder *folder, const char *path, qm_error *err);
/* Names an input of the work, which the commit then refuses to replace. It is borrowed. */
qm_status qm_folder_protect(qm_folder *folder, const char *file, qm_error *err);
/* Where to write the file `name`. NULL if there is no memory. */
const char *qm_folder_stage(qm_folder *folder, const char *name);
/* Replaces the files of the same names, and leaves all others. */
qm_status qm_folder_commit(qm_folder *folder, qm_error *err);
/* Always called last. Without a commit, everything is as it was before. */
void qm_folder_close(qm_folder *folder);

#endif
