/* The text of a target file. Its length chooses how the target is then used. */
#include "fuzz/subject.h"

void fuzz_one(qm_bytes input)
{
    qm_error err = {0};
    qm_target *target;
    if (!fuzz_ok(qm_target_load(fuzz_file("target.yaml", input), &target, &err), &err))
        return;
    qm_quantize_options options = fuzz_quantize_options(input.size);
    options.target = target;
    fuzz_quantize_subject(&options);
    qm_target_free(target);
}
