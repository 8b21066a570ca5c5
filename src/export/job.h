/* The export of one part: what the writers of all formats share. */
#ifndef QM_EXPORT_JOB_H
#define QM_EXPORT_JOB_H

#include "base/folder.h"
#include "export/capacity.h"
#include "export/json.h"
#include "export/names.h"

enum { QM_MOST_PART_FILES = 8 };

typedef struct {
    const char *role, *name;
} qm_part_file;

typedef struct {
    qm_module *qdq;
    qm_float_model floats;    /* once the writer has opened it */
    const char *stem;         /* of the files' names */
    const char *cache_header; /* TensorRT's; NULL for the usual one */
    qm_folder *folder;
    qm_part_file files[QM_MOST_PART_FILES];
    size_t file_count;
    const char *note; /* for the user; may be NULL */
    qm_arena *arena;  /* that of the report */
    qm_error *err;
} qm_export_job;

/* A writer may change `qdq`, as long as that keeps its results. It is written afterwards. */
typedef qm_status qm_format_writer(qm_export_job *job);

qm_format_writer qm_write_tensorrt, qm_write_ncnn, qm_write_mnn, qm_write_tengine,
    qm_write_encodings, qm_write_ascend, qm_write_pplnn, qm_write_nxp, qm_write_openvino,
    qm_write_rknn;

void qm_avoid_rknn_faults(qm_graph *graph);

qm_status qm_job_open_floats(qm_export_job *job, const qm_capacity *capacity);
/* Ends the edits of the float model, and gives it names by the rule. */
qm_status qm_job_fit_names(qm_export_job *job, const qm_name_rule *rule);

typedef void qm_print_fn(FILE *stream, const void *subject);

/* Each writes the file `stem + suffix`, and lists it under its role. */
qm_status qm_job_print(qm_export_job *job, const char *role, const char *suffix, qm_print_fn *print,
                       const void *subject);
/* Takes the document over. */
qm_status qm_job_write_json(qm_export_job *job, const char *role, const char *suffix,
                            json_t *document);
qm_status qm_job_write_qdq(qm_export_job *job);
qm_status qm_job_write_floats(qm_export_job *job);

#endif
