#!/usr/bin/env python3
"""Measure bounded memory, growth with size, `--since` and start-up. DIR holds the main workloads."""

import argparse
import shutil
import statistics
import subprocess
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from compare import Run, run
from workloads import WORKLOADS, Rules, Workload, connect, fk, generate, write

Arguments = list[str | Path]
Audit = Callable[..., list[Run]]
FACTS = """SELECT i id, (hash(i) % 1000)::BIGINT shop, md5(i::VARCHAR)[:12] note,
                  (hash(i, 1) % 90000 + 1)::DECIMAL(10, 2) amount FROM range({}, {}) r(i)"""


def prepare(make: Workload, out: Path, scale: float) -> None:
    """Write the data in another process: a child's peak memory is never below its parent's."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(generate, make, out, scale).result()


def audit(binary: str, rounds: int, *commands: Arguments) -> list[Run]:
    """The median time and the highest memory of each. They take turns, since the machine's speed drifts."""
    turns = [[run([binary, "check", *each, "--format", "json"]) for each in commands] for _ in range(rounds)]
    return [
        Run(statistics.median(r.seconds for r in runs), max(r.megabytes for r in runs), runs[0].counts)
        for runs in zip(*turns, strict=True)
    ]


def show(result: Run) -> str:
    return f"{result.seconds:.3f} s {result.megabytes:.0f} MB"


def limited(measure: Audit, data: Path) -> None:
    for name in ("hashed", "strings"):
        prepare(WORKLOADS[name], data / name, 1)
        rules = data / name / "rules.yaml"
        free, bound = measure([rules], [rules, "--memory-limit", "256MB"])
        assert bound.counts == free.counts
        print(f"{name} | no limit {show(free)} | 256MB {show(bound)} | {bound.seconds / free.seconds:.1f}x the time")


def one_key(out: Path, scale: float) -> Rules:
    """400 million 64-bit hashes, the last thousand of which repeat the first."""
    rows = int(400e6 * scale)
    keys = f"SELECT (hash(i % {rows - 1000})::HUGEINT - 9223372036854775808)::BIGINT id FROM range({rows}) r(i)"
    return {"keys": {"path": write(out, "keys", keys), "primary_key": ["id"]}}


def huge(measure: Audit, data: Path) -> None:
    for scale, limit in ((0.1, "100MB"), (1, "1GB")):
        prepare(one_key, data / f"one-key-{scale}", scale)
        [result] = measure([data / f"one-key-{scale}" / "rules.yaml", "--memory-limit", limit])
        assert list(result.counts.values()) == [2000]
        print(f"{400 * scale:.0f} million keys | {limit} {show(result)}")


def growth(measure: Audit, data: Path, name: str, scale: float) -> None:
    """Compare a workload at `scale` with one of ten times the rows."""
    folders = {size: data / (name if size == 1 else f"{name}-{size:g}") for size in (scale, scale * 10)}
    for size, folder in folders.items():
        prepare(WORKLOADS[name], folder, size)
    small, large = measure(*([folder / "rules.yaml"] for folder in folders.values()))
    less, more = (sum(file.stat().st_size for file in folder.iterdir()) for folder in folders.values())
    ratios = f"{large.seconds / small.seconds:.1f}x the time, {large.megabytes / small.megabytes:.1f}x the memory"
    print(f"{name} from {scale:g} | {show(small)} | {show(large)} | {more / less:.1f}x the bytes, {ratios}", flush=True)


def from_a_tenth(measure: Audit, data: Path) -> None:
    for name in ("tpch", "hashed", "strings", "dirty", "csv"):
        growth(measure, data, name, 0.1)


def tenfold(measure: Audit, data: Path) -> None:
    """Those that still fit in the page cache. Each is deleted afterwards."""
    for name in ("hashed", "strings", "dirty"):
        growth(measure, data, name, 1)
        shutil.rmtree(data / f"{name}-10")


def growing(binary: str, out: Path, scale: float) -> Rules:
    """A Delta table of 40 million rows with rising keys, audited, and then 1% more."""
    import yaml
    from deltalake import write_deltalake

    db, million = connect(), int(1e6 * scale)
    rules: Rules = {
        "shops": {"primary_key": ["id"]},
        "facts": {"primary_key": ["id"], "foreign_keys": [fk("shop", "shops")], "checks": {"paid": "amount > 0"}},
    }

    def append(start: int, end: int) -> None:
        write_deltalake(out / "facts", db.sql(FACTS.format(start, end)).to_arrow_table(), mode="append")

    write_deltalake(out / "shops", db.sql("SELECT i id FROM range(1000) r(i)").to_arrow_table())
    for start in range(0, 40 * million, 2 * million):
        append(start, start + 2 * million)
    (out / "earlier.yaml").write_text(yaml.safe_dump({"tables": rules}))
    subprocess.run([binary, "check", out / "earlier.yaml", "--report", f"json={out / 'earlier.json'}"], check=True)
    append(40 * million, 40 * million + 4 * million // 10)
    return rules


def since(binary: str, measure: Audit, data: Path) -> None:
    folder = data / "growing"
    prepare(partial(growing, binary), folder, 1)
    full, part = measure([folder / "rules.yaml"], [folder / "rules.yaml", "--since", folder / "earlier.json"])
    assert part.counts == full.counts
    print(f"1% appended | full {show(full)} | --since {show(part)} | {full.seconds / part.seconds:.1f}x faster")


def example(measure: Audit, _data: Path) -> None:
    root = Path(__file__).resolve().parent.parent
    [result] = measure([root / "rules/shop.yaml", "--data", root / "fixtures/shop/clean"])
    print(f"the README example | {show(result)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path)
    parser.add_argument("parts", nargs="*", help="limited, huge, growth, tenfold, since, example; all by default")
    parser.add_argument("--bin", required=True, help="the release build")
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    parts: dict[str, Callable[[Audit, Path], None]] = {
        "limited": limited,
        "huge": huge,
        "growth": from_a_tenth,
        "tenfold": tenfold,
        "since": partial(since, args.bin),
        "example": example,
    }
    for part in args.parts or parts:
        parts[part](partial(audit, args.bin, args.rounds), args.dir)
