"""Score `relycheck discover` against declared keys, and time it.

Usage: discover.py --bin BINARY DIR [--factor N]... [--score FOLDER DECLARATIONS]...

TPC-H is written into DIR once, as Parquet and as CSV (needs the tpchgen-cli package). `--score`
takes any other folder of tables, with the DDL or rules file that declares its keys. Exits with 1
if under 90% of the declared keys are found, over 10% of the proposed ones are not declared, or
`check` does not pass a proposal.
"""

from __future__ import annotations

import argparse
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

# The keys of TPC-H clause 1.4.2: each table's own, and those that it references.
TPCH = {
    "region": ("r_regionkey", {}),
    "nation": ("n_nationkey", {"region": "n_regionkey"}),
    "supplier": ("s_suppkey", {"nation": "s_nationkey"}),
    "customer": ("c_custkey", {"nation": "c_nationkey"}),
    "part": ("p_partkey", {}),
    "partsupp": ("ps_partkey ps_suppkey", {"part": "ps_partkey", "supplier": "ps_suppkey"}),
    "orders": ("o_orderkey", {"customer": "o_custkey"}),
    "lineitem": (
        "l_orderkey l_linenumber",
        {
            "orders": "l_orderkey",
            "part": "l_partkey",
            "supplier": "l_suppkey",
            "partsupp": "l_partkey l_suppkey",
        },
    ),
}


class Key(NamedTuple):
    """A primary key, or a foreign key if it has a parent."""

    table: str
    columns: tuple[str, ...]
    parent: str

    @classmethod
    def of(cls, constraint: dict[str, Any]) -> Key:
        parent = (constraint.get("references") or {}).get("table", "")
        table, parent = (name.lower().split(".")[-1] for name in (constraint["table"], parent))
        return cls(table, tuple(sorted(name.lower() for name in constraint["columns"])), parent)

    def __str__(self) -> str:
        target = f"-> {self.parent}" if self.parent else "primary key"
        return f"{self.table}({', '.join(self.columns)}) {target}"


def tpch(work: Path, factor: str, file_format: str) -> tuple[Path, Path]:
    folder, rules = work / f"tpch-{factor}-{file_format}", work / "tpch.yaml"
    if not folder.exists():
        program = shutil.which("tpchgen-cli") or Path(sys.executable).with_name("tpchgen-cli")
        subprocess.run([program, file_format, "-s", factor, "--output-dir", folder], check=True)
    tables = {
        name: {
            "primary_key": own.split(),
            "foreign_keys": [{"columns": columns.split(), "references": parent} for parent, columns in parents.items()],
        }
        for name, (own, parents) in TPCH.items()
    }
    rules.write_text(json.dumps({"tables": tables}))
    return folder, rules


def keys(binary: str, source: Path) -> set[Key]:
    listed = subprocess.run([binary, "list", source, "--format", "json"], stdout=subprocess.PIPE, check=False)
    constraints = json.loads(listed.stdout)["constraints"]
    return {Key.of(each) for each in constraints if each["kind"] in ("primary_key", "foreign_key")}


def score(binary: str, folder: Path, declarations: Path, saved: Path) -> bool:
    start = time.perf_counter()
    with saved.open("w") as out:
        found = subprocess.run([binary, "discover", folder], stdout=out, check=False)
    seconds = time.perf_counter() - start
    checked = subprocess.run([binary, "check", saved], capture_output=True, check=False)
    declared, proposed = keys(binary, declarations), keys(binary, saved)
    missed, false = declared - proposed, proposed - declared
    print(
        f"{folder}: found {len(declared & proposed)} of {len(declared)}, "
        f"{len(false)} of {len(proposed)} false, {seconds:.2f} s, check exits {checked.returncode}"
    )
    for label, wrong in (("missed", missed), ("false", false)):
        for key in sorted(wrong):
            print(f"  {label}: {key}")
    is_accurate = len(missed) * 10 <= len(declared) and len(false) * 10 <= len(proposed)
    return is_accurate and found.returncode == checked.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", required=True)
    parser.add_argument("dir", type=Path)
    parser.add_argument("--factor", action="append", help="default: 0.01 and 1")
    parser.add_argument("--score", nargs=2, action="append", type=Path, default=[])
    arguments = parser.parse_args()
    arguments.dir.mkdir(parents=True, exist_ok=True)
    cases = [
        tpch(arguments.dir, factor, file_format)
        for factor in arguments.factor or ["0.01", "1"]
        for file_format in ("parquet", "csv")
    ]
    results = [
        score(arguments.bin, folder, declarations, arguments.dir / f"proposal-{number}.yaml")
        for number, (folder, declarations) in enumerate(cases + arguments.score)
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
