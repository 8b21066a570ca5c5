/* 64-bit digests, which tell a mix-up or damage. They are no defence against forgery. */
#ifndef QM_QUANT_DIGEST_H
#define QM_QUANT_DIGEST_H

#include "quant/dispatch.h"

/* `digest` is 0, or that of what came before. */
uint64_t qm_digest_bytes(uint64_t digest, const void *bytes, size_t size);
/* Of the nodes, their attributes and the constants, however the file stores them. Stored statistics
 * hold this digest and the next, so neither may ever change. */
uint64_t qm_digest_module(const qm_module *module);
/* Of the target, the recipe and the policy, as the user gave them. */
uint64_t qm_digest_settings(const qm_quantize_options *options);
/* Of all that decides which tensors calibration watches, and what it keeps of them. Another
 * release may come to other tensors from the same settings. */
uint64_t qm_digest_sites(const qm_dispatch *dispatch);

#endif
