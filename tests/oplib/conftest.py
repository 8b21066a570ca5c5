"""Fixtures: the two libraries that have the operators."""

import pytest

import registry


@pytest.fixture(scope="session")
def ours():
    return registry.Registry(registry.QMILL_OPS)


@pytest.fixture(scope="session")
def executorch():
    if not registry.EXECUTORCH.is_file():
        pytest.skip("ExecuTorch's kernels are absent; `make test-interop` fetches them")
    return registry.Registry(registry.EXECUTORCH)
