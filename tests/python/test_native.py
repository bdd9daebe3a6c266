"""The binding, which is made from gnaw.h, against the C compiler's reading of that file."""

import ctypes
import re
import subprocess
from pathlib import Path

from gnaw import native

HEADER = Path(native.__file__).with_name("gnaw.h")


def test_the_library_exports_what_the_header_declares_and_nothing_else():
    listed = subprocess.check_output(["nm", "-D", "--defined-only", native.PATH], text=True)
    exported = {line.split()[-1] for line in listed.splitlines()}
    assert exported == {name for name in vars(native) if name.startswith("gnaw_")}
    assert exported == set(re.findall(r"\b(gnaw_\w+)\(", HEADER.read_text()))


def test_structures_and_constants_are_as_in_c():
    claims = [f"{name} == {number}" for name, number in vars(native).items() if name.startswith("GNAW_")]
    structures = {name: kind for name, kind in vars(native).items() if hasattr(kind, "_fields_")}
    for name, kind in structures.items():
        claims.append(f"sizeof({name}) == {ctypes.sizeof(kind)}")
        claims += [
            f"offsetof({name}, {field}) == {getattr(kind, field).offset}" for field, _ in kind._fields_
        ]
    assert len(structures) == HEADER.read_text().count("typedef struct {")
    source = "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims)
    subprocess.run(
        ["cc", "-fsyntax-only", "-include", HEADER, "-xc", "-"], input=source, text=True, check=True
    )


def test_the_import_paths_of_the_first_release():
    import gnaw.export.bundle
    import gnaw.export.running
    from gnaw.hlo.bundle import ExportWarning
    from gnaw.hlo.running import compile_graph

    assert (compile_graph, ExportWarning) == (
        gnaw.export.running.compile_graph,
        gnaw.export.bundle.ExportWarning,
    )
