#include "scheme/export_format.h"

const char *const qm_export_format_names[] = {"qdq",     "tensorrt",  "ncnn",   "mnn",
                                              "tengine", "encodings", "ascend", "pplnn",
                                              "nxp",     "openvino",  "rknn"};
