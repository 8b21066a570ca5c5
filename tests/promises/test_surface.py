"""A program that was written against one release works with every later one."""

import re

import pytest

from surface import FIXED_STRUCTS, SURFACES, declarations, listed, members, output_of, type_of


@pytest.mark.parametrize("name", SURFACES)
def test_the_surface_is_what_is_listed(qmill, name):
    facts, promised = SURFACES[name](qmill.binary), listed(name)
    assert not promised - facts.now - facts.outgrown, "these promises are broken"
    assert not facts.now - promised, "if this is to be public for good, run promises/surface.py"


def test_the_libraries_export_just_the_functions_of_the_headers(qmill):
    libraries = [qmill.binary.parent / name for name in ("libqmill.so", "libqmill_ops.so")]
    table = output_of("nm", "--dynamic", "--defined-only", *libraries)
    functions = {name for name, node in declarations().items() if node["kind"] == "FunctionDecl"}
    # The names that are passed over are those of a build for coverage.
    assert set(re.findall(r"^\w+ \w (?!__|lprof)(\w+)", table, re.M)) == functions


def test_no_struct_that_may_grow_lies_in_another_or_in_an_array():
    public = declarations()
    structs = {name: fields for name, n in public.items() if (fields := members(n, "FieldDecl"))}
    growing = structs.keys() - FIXED_STRUCTS
    for name, fields in structs.items():
        for field, following in zip(fields, [*fields[1:], {"name": ""}], strict=True):
            kind = type_of(field).removeprefix("const ")
            is_array = following["name"].endswith("count") and kind.removesuffix(" *") in growing
            assert kind not in growing and not is_array, f"{name}.{field['name']}"


@pytest.mark.parametrize(
    ("words", "same"),
    [(["help"], ["--help"]), (["-h"], ["--help"]), (["run", "-h"], ["run", "--help"])],
)
def test_the_spellings_that_help_leaves_out(qmill, words, same):
    assert qmill(*words).stdout == qmill(*same).stdout


def test_output_may_be_spelled_out(qmill):
    assert "-o is given twice" in qmill.fails("run", "-o", "a", "--output=b", status=2)
