"""Every table of the model has a kind of record, and every field a column.

C cannot list a struct's fields, and a new one may hide in padding, so this reads the source.
"""

import re
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2] / "src"

NOT_STORED = {
    ("nodes", "ports"),  # Each is a record of its own.
    # These tables share their row with another, and leave those fields zero.
    ("pkeys", "enforce_inbound"), ("pkeys", "enforce_outbound"),
    ("policy_groups", "mlid"), ("policy_groups", "lifetime"), ("policy_groups", "registrar"),
}


def read(pattern):
    text = "".join(path.read_text() for path in sorted(SOURCE.glob(pattern)))
    return re.sub(r"/\*.*?\*/", "", text, flags=re.S)


def read_structs(text):
    """Takes the innermost first, and leaves of each only what a field's declaration has."""
    structs = {}

    def take(found):
        structs[found[1]] = found[2]
        return f"struct {found[1]}"
    text = re.sub(r"\benum \w* ?\{[^{}]*\}", "int", text)
    while (rest := re.sub(r"\bstruct (\w+) \{([^{}]*)\}", take, text)) != text:
        text = rest
    return structs


STRUCTS = read_structs(read("*/*.h"))


def fields(tag):
    """Yields each field's name, and the tag of its type if that is a struct."""
    for declaration in re.sub(r"\[.*?\]|\bconst\b", "", STRUCTS[tag]).split(";")[:-1]:
        inner, names = re.fullmatch(r"\s*(?:struct (\w+)|(?:enum )?\w+)(.*)", declaration,
                                    re.S).groups()
        yield from ((name, inner) for name in re.findall(r"\w+", names))


def missing(tag, columns, prefix=""):
    for name, inner in fields(tag):
        if prefix + name in columns:
            continue
        if inner and any(column.startswith(f"{prefix}{name}.") for column in columns):
            yield from missing(inner, columns, f"{prefix}{name}.")
        else:
            yield prefix + name


def kinds():
    """Yields each kind's table, the tag of its row, and the fields that it stores."""
    for path in SOURCE.glob("store/schema_*.c"):
        text = read(f"store/{path.name}")
        lists = dict(re.findall(r"struct column (\w+)\[\] = \{(.*?)\};", text, re.S))
        for arguments in re.findall(r"\bKIND\((.*?)\)", text, re.S):
            _, _, _, table, row, name, _ = map(str.strip, arguments.split(","))
            columns = re.findall(r"(\w+),\s*([\w.\[\]]+)\)", lists[name])
            yield table, row, {field for kind, field in columns if kind != "SHOWN"}


def test_every_table_has_a_kind():
    tables = {name for name, _ in fields("fabric")} - {"lids"}  # That is an index of addresses.
    assert tables == {table for table, _, _ in kinds()}


def test_every_field_has_a_column():
    lacking = {(table, name) for table, row, columns in kinds() for name in missing(row, columns)}
    assert lacking == NOT_STORED
