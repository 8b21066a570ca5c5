/* A table of bytes in two instructions, where AVX-512 has VBMI: from Ice Lake and Zen 4 on. */
#include "kernels/vector/vec.h"

INLINE vint look_up_bytes(vint bytes, const vtable *table)
{
    const vint low = _mm512_permutex2var_epi8(table->quarters[0], bytes, table->quarters[1]);
    const vint high = _mm512_permutex2var_epi8(table->quarters[2], bytes, table->quarters[3]);
    return _mm512_mask_blend_epi8(_mm512_movepi8_mask(bytes), low, high);
}

static void lookup(size_t count, const uint8_t *x, uint8_t *y, const uint8_t table[256])
{
    vtable loaded;
    load_table(table, &loaded);
    for (size_t i = 0; i < count; i += QUAD_LANES)
        store_bytes(y + i, count - i, look_up_bytes(load_bytes(x + i, count - i), &loaded));
}

void qm_install_lookup_vbmi(qm_kernels *table)
{
    table->lookup = lookup;
}
