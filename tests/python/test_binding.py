"""The ctypes declarations against the headers, as the C compiler reads those."""

import ctypes
import re
import subprocess
import sys

import pytest

import qmill
from common import ROOT
from qmill import _c, _errors

HEADERS = ("types.h", "qmill.h", "patterns.h", "custom_op.h")
SOURCE = re.sub(
    r"/\*.*?\*/", "", "".join((ROOT / "include/qmill" / h).read_text() for h in HEADERS), flags=re.S
)
# Python counts the ports as it reads them, and serves samples from arrays.
UNUSED = {"qm_model_input_count", "qm_model_output_count", "qm_data_from_callback"}


def c_type(kind):
    """The C type that a ctypes number stands for; None for anything else."""
    names = {"?": "bool", "f": "float", "d": "double", "z": "const char *"}
    return names.get(getattr(kind, "_type_", None))


def test_every_struct_has_its_fields_in_their_places(tmp_path):
    declared = dict(map(reversed, re.findall(r"typedef struct \{(.*?)\} (\w+);", SOURCE, re.S)))
    assert declared.keys() == _c.STRUCTS.keys() - {"qm_ops_value"}
    lines = ["#include <qmill/custom_op.h>"]
    for name in declared:
        kind = _c.STRUCTS[name]
        facts = [f"sizeof({name}) == {ctypes.sizeof(kind)}"]
        for field, field_type in kind._fields_:
            place, member = getattr(kind, field), f"(({name} *)0)->{field}"
            facts.append(f"offsetof({name}, {field}) == {place.offset}")
            facts.append(f"sizeof({member}) == {place.size}")
            if c_type(field_type):
                facts.append(f"_Generic({member}, {c_type(field_type)}: 1, default: 0)")
        lines += [f'_Static_assert({fact}, "{fact}");' for fact in facts]
        # A new field could hide in padding.
        members = re.sub(r"\)\(.*?\)", ")", declared[name], flags=re.S)
        assert members.count(";") + members.count(",") == len(kind._fields_), name
    (tmp_path / "facts.c").write_text("\n".join(lines) + "\n")
    subprocess.check_call(["cc", "-fsyntax-only", f"-I{ROOT}/include", tmp_path / "facts.c"])


def test_every_function_is_bound_with_its_parameters():
    declared = dict(re.findall(r"QM_API [^(;\n]*?(qm_\w+)\((.*?)\);", SOURCE, re.S))
    assert declared.keys() - UNUSED == _c.FUNCTIONS.keys()
    for name, (_, *bound) in _c.FUNCTIONS.items():
        parameters = [] if declared[name] == "void" else declared[name].split(",")
        pointers = ["*" in each for each in parameters]
        assert [kind not in (ctypes.c_int, ctypes.c_size_t) for kind in bound] == pointers, name


@pytest.mark.parametrize(
    ("prefix", "words"),
    [
        ("ENGINE", _c.ENGINES),
        ("EFFORT", _c.EFFORTS),
        ("POLICY", _c.POLICIES),
        ("MODE", _c.MODES),
        ("WEIGHTS", _c.WEIGHT_TYPES),
        ("PREPROCESS", _c.PREPROCESSING),
    ],
)
def test_enums_have_their_words_in_order(prefix, words):
    found = {int(n): name for name, n in re.findall(rf"QM_{prefix}_(\w+) = (\d+)", SOURCE)}
    assert len(found) == len(words)
    for number, word in enumerate(words):
        assert word is None or found[number] == word.upper().replace("-", "_")


def test_every_status_has_its_exception():
    statuses = {int(number) for number in re.findall(r"QM_ERR_\w+ = (\d+)", SOURCE)}
    assert statuses == {*_errors.BY_STATUS, _c.ERR_CANCELLED}


def test_the_version_is_the_commands(command):
    assert command("--version").stdout == f"qmill {qmill.__version__}\n"


def test_importing_loads_nothing_heavy(children_find_qmill):
    script = (
        "import sys, numpy; before = set(sys.modules); import qmill;"
        "print(*{name.split('.')[0] for name in set(sys.modules) - before})"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert loaded - set(sys.stdlib_module_names) == {"qmill"}
    assert not loaded & {"concurrent", "json", "logging", "pathlib", "tempfile"}
