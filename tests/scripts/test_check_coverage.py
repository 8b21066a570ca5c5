"""The verdict of `make coverage`."""

import io

import pytest

import check_coverage


@pytest.mark.parametrize(("missed", "status"), [(10, 0), (11, 1)])
def test_it_counts_the_lines_of_src_alone(monkeypatch, capsys, missed, status):
    lines = [f"SF:{check_coverage.SOURCES}/base/a.c", "FNDA:0,a.c:idle", "FNDA:0,f", "FNDA:2,f"]
    lines += [f"DA:{line},{int(line >= missed)}" for line in range(100)]
    lines += [f"SF:{__file__}", "FNDA:0,helper", "DA:1,0"]
    monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(lines)))
    assert check_coverage.main() == status
    printed = capsys.readouterr().out
    assert printed.count("never called") == 1 and "idle in src/base/a.c" in printed
