"""Builds small ETDumps and ETRecords."""

import json
import struct
import zipfile


def _put(buffer, value):
    """Appends a string, a list of tables, or a table by slots. A number is (format, value)."""
    buffer += bytes(-len(buffer) % 8)
    start, later = len(buffer), []
    if isinstance(value, str):
        buffer += struct.pack("<I", len(value.encode())) + value.encode() + b"\0"
    elif isinstance(value, list):
        buffer += struct.pack("<I", len(value)) + bytes(4 * len(value))
        later = [(start + 4 + 4 * i, each) for i, each in enumerate(value)]
    else:
        places = [8 + 8 * slot if slot in value else 0 for slot in range(10)]
        buffer += struct.pack("<12H", 24, 88, *places)
        start = len(buffer)
        buffer += struct.pack("<i", 24) + bytes(84)
        for slot, field in value.items():
            if isinstance(field, tuple):
                struct.pack_into("<" + field[0], buffer, start + places[slot], field[1])
            else:
                later.append((start + places[slot], field))
    for place, child in later:
        struct.pack_into("<I", buffer, place, _put(buffer, child) - place)
    return start


def dump_bytes(blocks, allocators=(), size_prefix=True, version=0):
    runs = [{0: "Execute", 2: [{0: name} for name in allocators], 3: events} for events in blocks]
    root_at = 4 if size_prefix else 0
    buffer = bytearray(bytes(root_at + 4) + b"ED00")
    struct.pack_into("<I", buffer, root_at, _put(buffer, {0: ("I", version), 1: runs}) - root_at)
    if size_prefix:
        struct.pack_into("<I", buffer, 0, len(buffer) - 4)
    return bytes(buffer)


def event(name, start, end, instruction=None, chain=0):
    ids = {1: ("i", -1), 2: ("i", 0)} if instruction is None else {1: ("i", chain), 2: ("i", instruction)}
    return {0: {0: name, **ids, 6: ("Q", start), 7: ("Q", end)}}


def delegated(identifier, start, end, instruction):
    own = {3: ("i", identifier)} if isinstance(identifier, int) else {4: identifier}
    return {0: {2: ("i", instruction), **own, 6: ("Q", start), 7: ("Q", end)}}


def allocation(allocator, size):
    return {1: {0: ("i", allocator), 1: ("Q", size)}}


def kernel(operator, start, end, instruction, chain=0):
    """The two events of one operator."""
    return [
        event(f"native_call_{operator}.out", start, end, instruction, chain),
        event("OPERATOR_CALL", start, end, instruction, chain),
    ]


def node(operator, handle, *layers, line=1):
    """Each layer is "path:Class"."""
    stack = ["L__self__,,app.Net", *("L__self__{0},{0},app.{1}".format(*each.split(":")) for each in layers)]
    metadata = {
        "debug_handle": str(handle),
        "nn_module_stack": ";".join(stack),
        "stack_trace": f'File "model.py", line {line}, in forward\n    x = f(x)\n',
    }
    return {"target": f"executorch.exir.dialects.edge.ops.aten.{operator}.default", "metadata": metadata}


def write_record(path, methods, extra=None):
    """`methods` gives each one's nodes, its handles by instruction, and its delegates by instruction."""
    members = {
        "ETRECORD_V0": "",
        "debug_handle_map": json.dumps({name: each[1] for name, each in methods.items()}),
        "delegate_map": json.dumps({name: each[2] for name, each in methods.items()}),
    }
    for name, (nodes, _, _) in methods.items():
        members[f"edge_dialect_exported_program/{name}"] = json.dumps(
            {"graph_module": {"graph": {"nodes": nodes}}}
        )
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | (extra or {})).items():
            archive.writestr(name, content)
    return path
