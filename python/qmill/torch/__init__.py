"""qmill in PyTorch. Importing this defines the operator library as `torch.ops.qmill`.

The operators have the schemas of `quantized_decomposed`, out-variants included. They work on the
memory of CPU tensors, and have the shape functions that `torch.export` and `torch.compile` need.
"""

from qmill.torch._backend_config import target_from_backend_config
from qmill.torch._registration import register_out_variants, replace_operators

__all__ = ["register_out_variants", "replace_operators", "target_from_backend_config"]
