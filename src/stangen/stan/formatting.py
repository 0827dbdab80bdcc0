"""Lays out a block's lines: indentation, aligned comments, and long statements broken."""

import itertools
import textwrap

WIDTH = 100
_COMMENT = "  // "
_BREAKS = (" ? ", " : ", " + ", " - ", ", ", " .* ", " * ", " | ")


def laid_out(lines: list[str]) -> list[str]:
    """The lines of one of a program's blocks."""
    rows: list[tuple[str, str]] = []
    depth = 1
    for line in lines:
        if line.startswith("//"):
            indent = "  " * depth + "// "
            wrapped = textwrap.wrap(
                line[3:], WIDTH, initial_indent=indent, subsequent_indent=indent
            )
            rows += [(text, "") for text in wrapped]
            continue
        code, _, remark = line.partition(_COMMENT)
        depth -= code.startswith("}")
        indent = "  " * depth
        if remark and len(indent + line) > WIDTH:
            rows += [("  " * (depth - 1) + text, "") for text in laid_out([f"// {remark}"])]
            remark = ""
        rows += [(text, remark) for text in _broken(indent + code, indent)] if code else [("", "")]
        depth += code.endswith("{")
    return [
        line
        for _, run in itertools.groupby(rows, lambda row: bool(row[1]))
        for line in _aligned([*run])
    ]


def _aligned(run: list[tuple[str, str]]) -> list[str]:
    room = WIDTH - len(_COMMENT) - max(len(remark) for _, remark in run)
    column = max((len(code) for code, _ in run if len(code) <= room), default=0)
    return [code.ljust(column) + _COMMENT + remark if remark else code for code, remark in run]


def _broken(line: str, indent: str) -> list[str]:
    """Breaks at the shallowest operator that fits, which then opens the next line."""
    pieces: list[str] = []
    while len(line) > WIDTH:
        head, equals, value = line.partition(" = ")
        if equals and not pieces and len(head) < WIDTH - 2 and len(indent + value) + 4 <= WIDTH:
            return [f"{head} =", f"{indent}    {value}"]
        depths = list(itertools.accumulate((c in "([") - (c in ")]") for c in line))
        places = [
            (depths[place], rank, -place)
            for place in range(len(indent) + 24, WIDTH - 1)
            for rank, sign in enumerate(_BREAKS)
            if line.startswith(sign, place)
        ]
        if not places:
            break
        place = -min((depth, rank > 1, rank > 4, place) for depth, rank, place in places)[3]
        place += line[place] == ","
        pieces.append(line[:place])
        line = f"{indent}    {line[place:].lstrip()}"
    return [*pieces, line]
