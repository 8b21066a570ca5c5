"""qmill's public surface as facts, one a line. The files of listed/ hold those that are promised.

After adding to the surface, run this as a script, which adds the new facts to the lists. Nothing is
ever taken off them."""

import ast
import dataclasses
import enum
import inspect
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
ROOT, STORED = HERE.parents[1], HERE / "stored"


class Facts(NamedTuple):
    now: set[str]
    outgrown: frozenset[str] | set[str] = frozenset()
    """What an earlier release may have listed in place of one of those, and still holds."""


def output_of(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


# ---- C ----

# Callers hold these by value or in arrays, and they have no `size`. So they can never grow.
FIXED_STRUCTS = {
    *("qm_error", "qm_shape", "qm_tensor", "qm_progress", "qm_metric", "qm_ops_value"),
    *("qm_custom_pattern", "qm_attribute", "qm_node_info", "qm_constant"),
}
HEADERS = "".join(f"#include <qmill/{path.name}>\n" for path in (ROOT / "include/qmill").iterdir())


def clang(*flags, source=HEADERS):
    return output_of("clang", "-xc", f"-I{ROOT}/include", *flags, "-", input=source)


def declarations():
    """Each public declaration by name. A typedef has the struct or enum that it names as `body`."""
    nodes = json.loads(clang("-fsyntax-only", "-Xclang", "-ast-dump=json"))["inner"]
    by_id = {node["id"]: node for node in nodes}
    public = {node["name"]: node for node in nodes if node.get("name", "").startswith("qm_")}
    for node in public.values():
        owned = node.get("inner", [{}])[0].get("ownedTagDecl", {})
        node["body"] = by_id.get(owned.get("id"), {}).get("inner", [])
    return public


def type_of(node):
    return re.sub(r"\(unnamed.*", "", node["type"]["qualType"]).replace("_Bool", "bool").strip()


def members(node, kind):
    return [each for each in node["body"] if each["kind"] == kind]


def evaluate(expressions):
    prints = "".join(f'printf("%lld\\n", (long long)({each}));\n' for each in expressions)
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "program"
        clang("-o", program, source=f"{HEADERS}#include <stdio.h>\nint main(void) {{{prints}}}")
        return dict(zip(expressions, map(int, output_of(program).split()), strict=True))


def struct_facts(name, fields, numbers):
    """A struct may grow only past its former end, since a caller's padding holds anything."""
    offsets = {each["name"]: numbers[f"offsetof({name}, {each['name']})"] for each in fields}

    def start(size):
        return (
            f"{name} starts with {size} bytes of {sum(at < size for at in offsets.values())} fields"
        )

    now = {f"{name}.{each['name']} at {offsets[each['name']]}: {type_of(each)}" for each in fields}
    outgrown = set() if name in FIXED_STRUCTS else set(map(start, offsets.values()))
    return Facts({*now, start(numbers[f"sizeof({name})"])}, outgrown)


def c_facts(_binary):
    public = declarations()
    structs = {name: fields for name, n in public.items() if (fields := members(n, "FieldDecl"))}
    constants = {
        each["name"]: name for name, n in public.items() for each in members(n, "EnumConstantDecl")
    }
    macros = re.findall(r"#define (QM_\w+) (.*)", clang("-E", "-dM"))
    constants |= {name: "macro" for name, text in macros if re.fullmatch(r"[-()\d]+", text)}
    layout = [f"offsetof({name}, {each['name']})" for name in structs for each in structs[name]]
    numbers = evaluate([*constants, *layout, *(f"sizeof({name})" for name in structs)])

    facts = Facts({f"{kind} {name} = {numbers[name]}" for name, kind in constants.items()}, set())
    facts.now.update(f"macro {name}" for name, _ in macros if name not in constants)
    facts.now.update(
        f"{name}: {type_of(node)}" for name, node in public.items() if not node["body"]
    )
    for name, fields in structs.items():
        for all_of_them, own in zip(facts, struct_facts(name, fields, numbers), strict=True):
            all_of_them.update(own)
    return facts


# ---- Python ----


def parameter_facts(name, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    yield f"{name} needs ({', '.join(p.name for p in parameters if p.default is p.empty)})"
    for place, p in enumerate(parameters):
        default = "" if p.default is p.empty else f"={p.default!r}"
        shown = f"{p.name}=..." if dataclasses.is_dataclass(p.default) else p.name + default
        yield f"{name}({shown})" + ("" if p.kind is p.KEYWORD_ONLY else f" at {place}")


MADE_BY_USERS = {"CustomOp", "Format", "Images", "Model", "Node", "Plan", "Session"}


def class_facts(name, kind):
    yield from (f"{name} is a {base.__name__}" for base in kind.__mro__[1:-1])
    if issubclass(kind, enum.Enum):
        yield from (f"{name}.{member.name} = {member.value}" for member in kind)
        return
    if kind.__name__ in MADE_BY_USERS:
        yield from parameter_facts(name, kind)
    yield from (f"{name}.{field}" for field in inspect.get_annotations(kind) if field[0] != "_")
    for member, value in vars(kind).items():
        if inspect.isfunction(value) and (member[0] != "_" or member in ("__bytes__", "__iter__")):
            yield from parameter_facts(f"{name}.{member}", value)


def torch_functions():
    """With their signatures but no bodies, so that PyTorch is not needed."""
    folder = ROOT / "python/qmill/torch"
    exported = re.search(r"__all__ = (\[.*?\])", (folder / "__init__.py").read_text(), re.S)[1]
    functions = {}
    for path in folder.glob("*.py"):
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.FunctionDef) and node.name in ast.literal_eval(exported):
                head = f"def {node.name}({ast.unparse(node.args)}): pass"
                exec(f"from __future__ import annotations\n{head}", {}, functions)
    return {f"qmill.torch.{name}": functions[name] for name in ast.literal_eval(exported)}


def python_facts(_binary):
    import qmill.quantization

    public = torch_functions() | {"qmill.__version__": qmill.__version__}
    for module in (qmill, qmill.quantization):
        public |= {f"{module.__name__}.{name}": getattr(module, name) for name in module.__all__}
    now = set(public)
    for name, value in public.items():
        if callable(value):
            now.update((class_facts if inspect.isclass(value) else parameter_facts)(name, value))
    return Facts(now)


# ---- The command ----


def commands_of(binary):
    return re.findall(r"^  (\w+)  ", output_of(binary, "--help"), re.M)


def flag_facts(binary):
    now = set(re.findall(r"qmill --[\w-]+", output_of(binary, "--help")))
    for command in commands_of(binary):
        text = output_of(binary, command, "--help")
        for flag, value in re.findall(r"^  (-[\w-]+) (\S*)", text, re.M):
            choices = value.split("|") if value.islower() else ["VALUE" if value else ""]
            now.update(f"qmill {command} {flag} {choice}".strip() for choice in choices)
    for target in json.loads(output_of(binary, "targets", "--json")):
        now.add(f"target {target['name']}")
        now.update([f"target {target['name']} is {target['id']}"] if target["id"] else [])
    return Facts(now)


# Between them they bring out every key. They run in stored/, and {0} is a scratch folder.
JSON_CALLS = [
    "quantize float.onnx --calib samples.npz --target cmsis_nn --io int8 -o {0}/q.onnx",
    "quantize float.onnx --calib samples.npz --min-sqnr 3 -o {0}/q.onnx",
    "calibrate float.onnx --calib samples.npz -o {0}/q.stats",
    "run static.onnx --input samples.npz -o {0}/y.npz",
    "compare float.onnx static.onnx --data samples.npz --labels labels.txt",
    "bench static.onnx --runs 2 --profile",
    "inspect integer_ports.onnx --target host_int8",
    "inspect static.onnx --ops",
    "targets",
    "targets host_int8",
    "export small.onnx -o {0}/export",
    "codegen small.onnx -o {0}/code",
]


def key_facts(path, value):
    """A null has no type to promise."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from key_facts(f"{path}.{key}", item)
    elif isinstance(value, list):
        for item in value:
            yield from key_facts(f"{path}[]", item)
    elif value is not None:
        yield f"{path}: {type(value).__name__}"


def json_facts(binary):
    assert {call.split()[0] for call in JSON_CALLS} == set(commands_of(binary))
    now = set()
    with tempfile.TemporaryDirectory() as folder:
        for call in JSON_CALLS:
            words = [word.format(folder) for word in call.split()]
            done = subprocess.run([binary, *words, "--json"], capture_output=True, cwd=STORED)
            assert done.stdout, done.stderr
            now.update(key_facts(words[0], json.loads(done.stdout)))
        for name in re.search(r"--format (\S+)", output_of(binary, "export", "--help"))[1].split(
            "|"
        ):
            output_of(binary, "export", STORED / "small.onnx", "--format", name, "-o", folder)
            manifest = json.loads((Path(folder) / "manifest.json").read_text())
            now.update(key_facts("manifest", manifest))
    typed = {fact.split(":")[0] for fact in now if ":" in fact}
    return Facts(now - typed, typed)


SURFACES = {"c": c_facts, "python": python_facts, "flags": flag_facts, "json": json_facts}


def listed(name):
    return set((HERE / "listed" / f"{name}.txt").read_text().splitlines())


def main():
    os.environ["QMILL_BUILD"] = str(ROOT / "build")
    sys.path.insert(0, str(ROOT / "python"))
    for name, facts_of in SURFACES.items():
        facts = listed(name) | facts_of(ROOT / "build/qmill").now
        (HERE / "listed" / f"{name}.txt").write_text("".join(f"{fact}\n" for fact in sorted(facts)))


if __name__ == "__main__":
    main()
