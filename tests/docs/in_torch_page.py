"""The examples that need PyTorch. `make test-torch` runs this."""

from pages import TORCH_PAGE, blocks_of


def test_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in blocks_of(TORCH_PAGE):
        assert block.language == "python"
        block.run_python(names)
    assert names["int8"].report.target == "qnnpack"
    assert (names["reals"] - names["images"]).abs().max() < 1 / 500
