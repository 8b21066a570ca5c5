/* The files that a device's toolchain reads. docs/export.md describes each. */
#ifndef QM_SCHEME_EXPORT_FORMAT_H
#define QM_SCHEME_EXPORT_FORMAT_H

typedef enum {
    QM_EXPORT_QDQ,
    QM_EXPORT_TENSORRT,
    QM_EXPORT_NCNN,
    QM_EXPORT_MNN,
    QM_EXPORT_TENGINE,
    QM_EXPORT_ENCODINGS,
    QM_EXPORT_ASCEND,
    QM_EXPORT_PPLNN,
    QM_EXPORT_NXP,
    QM_EXPORT_OPENVINO,
    QM_EXPORT_RKNN,
    QM_EXPORT_FORMAT_COUNT
} qm_export_format;

extern const char *const qm_export_format_names[QM_EXPORT_FORMAT_COUNT];

#endif
