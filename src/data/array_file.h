/* Opening a .npy or .npz file as one array for each input of a model. */
#ifndef QM_DATA_ARRAY_FILE_H
#define QM_DATA_ARRAY_FILE_H

#include "data/npy.h"

typedef struct {
    const qm_port *ports;
    qm_npy *arrays; /* one per port; zeroed while no file is open */
    size_t count;
    zip_t *archive; /* NULL for a .npy file */
} qm_array_file;

/* The caller has set the first three fields. Each array's type converts to its port's. */
qm_status qm_array_file_open(qm_array_file *file, const char *path, qm_error *err);
/* Called after every attempt to open. Does nothing if no file is open. */
void qm_array_file_close(qm_array_file *file);

#endif
