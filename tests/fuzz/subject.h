/* A tiny network and its samples, on which the fuzzers use the settings that they have read. */
#ifndef QM_TESTS_FUZZ_SUBJECT_H
#define QM_TESTS_FUZZ_SUBJECT_H

#include "fuzz/fuzz.h"

enum { FUZZ_ITEMS = 3 };

/* Both are made on first use, and kept. The model gives five scores for each item. */
const qm_model *fuzz_subject(void);
qm_data *fuzz_subject_data(void);

/* One of several modes and efforts, and most often the quickest. */
qm_quantize_options fuzz_quantize_options(size_t choice);

/* Quantizing may be refused, but a model that it gives must be read back, and run. */
void fuzz_quantize_subject(const qm_quantize_options *options);

#endif
