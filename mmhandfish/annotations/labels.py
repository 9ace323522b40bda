"""Rules that select, merge and rename labels."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from mmhandfish.utils.errors import InputError


def label_paths(rows: pd.DataFrame) -> pd.Series:
    """Each row's lineage and label on two lines, since one label can sit under two parents."""
    return rows["lineage"].fillna("") + "\n" + rows["label"]


def rename_labels(paths: Sequence[str], rules: Sequence[str], source: Path) -> dict[str, str]:
    """Map each of `label_paths` that a rule keeps to its new label, in the order of the rules.

    "Echinus" keeps that label, or every label below that parent. "urchin=Echinus,Diadema" merges them under a new name.
    Letter case is ignored. Where two rules cover a label, the one that names its nearer parent wins.
    """
    below: dict[str, dict[str, int]] = {}  # a name, then the paths under it and how many levels down they lie
    for path in paths:
        for name, distance in _names(path):
            below.setdefault(name, {}).setdefault(path, distance)

    chosen: dict[str, tuple[int, str]] = {}
    for rule in rules:
        new, _, wanted = ("", "", rule) if _fold(rule) in below or "=" not in rule else rule.partition("=")
        for name in _split(wanted, below):
            if _fold(name) not in below:
                present = ", ".join(sorted({path.partition("\n")[2] for path in paths}))
                raise InputError(f"{source}: no label or parent named '{name.strip()}'. The labels are: {present}")
            for path, distance in sorted(below[_fold(name)].items()):
                label = path.partition("\n")[2]
                choice = distance, new.strip() or label
                earlier = chosen.setdefault(path, choice)
                if earlier[0] == distance and earlier != choice:
                    raise InputError(f"{source}: the label rules make '{label}' both '{earlier[1]}' and '{choice[1]}'")
                chosen[path] = min(earlier, choice)
    return {path: name for path, (_, name) in chosen.items()}


def _fold(name: str) -> str:
    return ">".join(" ".join(level.split()) for level in name.casefold().split(">"))


def _names(path: str) -> list[tuple[str, int]]:
    """Every name for a label or its parents, such as "b" and "a>b", nearest first, with its distance."""
    lineage, _, label = path.partition("\n")
    levels = _fold(lineage or label).split(">")
    ends = range(len(levels), 0, -1)
    return [(_fold(label), 0)] + [(">".join(levels[i:end]), len(levels) - end) for end in ends for i in range(end)]


def _split(text: str, known: dict[str, dict[str, int]]) -> list[str]:
    """Split at commas, except those that are part of a known name."""
    parts, names = text.split(","), []
    while parts:
        length = next((n for n in range(len(parts), 1, -1) if _fold(",".join(parts[:n])) in known), 1)
        names.append(",".join(parts[:length]))
        parts = parts[length:]
    return names
