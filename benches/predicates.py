"""Time one CHECK at a time on 20 million Parquet rows, with relycheck and with DuckDB.

Usage: predicates.py --bin BINARY DIR    (needs the duckdb package; the data is made in DIR once)

relycheck is timed as a whole process, and DuckDB as a new connection and one query, in turns. Both must count
the same violations. Exits with 1 if they do not, or if relycheck is slower on any check.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from workloads import connect

ROWS = 20_000_000
REPEATS = 7

# One row in a million is wrong in every column, so that statistics alone cannot settle a check.
ORDERS = f"""
SELECT
    (CASE WHEN bad THEN -1 ELSE 1 + h % 50 END)::INT AS quantity,
    (CASE WHEN bad THEN -1 ELSE h % 10000000 / 100 END)::DECIMAL(12, 2) AS total,
    (h % 10000000 // 10 / 100)::DECIMAL(12, 2) AS discount,
    CASE WHEN bad THEN 'lost'
         ELSE ['new', 'paid', 'shipped', 'returned'][1 + h % 4] END AS status,
    CASE WHEN bad THEN 'nobody'
         ELSE 'user' || h % 100000000 || '@example' || h % 97 || '.com' END AS email,
    CASE WHEN bad THEN 'none' ELSE 'AB-' || lpad((h % 1000000)::VARCHAR, 6, '0') END AS sku,
    DATE '2015-01-01' + (CASE WHEN bad THEN 9000 ELSE h % 3650 END)::INT AS placed,
    DATE '2015-01-01' + (h % 3650 + h % 29)::INT AS shipped,
    TIMESTAMP '2015-01-01' + to_seconds(h % 3650 * 86400 + h % 86399) AS created
FROM (SELECT (hash(n) >> 1)::BIGINT AS h, n % 1000000 = 999999 AS bad FROM range({ROWS}) t(n))
"""


@dataclass(frozen=True)
class Check:
    name: str
    spark: str
    duckdb: str | None = None  # where DuckDB spells it differently


EMAIL = r"^[A-Za-z0-9._%+-]+@[A-Za-z0-9.-]+\.[A-Za-z]{2,}$"
SKU = r"^[A-Z]{2}-\d{6}$"
CHECKS = [
    Check("integer range", "quantity BETWEEN 1 AND 50"),
    Check("decimal bound", "total >= 0"),
    Check("two decimals", "discount <= total"),
    Check("arithmetic", "total - discount * 2 >= 0"),
    Check("IN strings", "status IN ('new', 'paid', 'shipped', 'returned')"),
    Check("IN 50 integers", f"quantity IN ({', '.join(map(str, range(1, 51)))})"),
    Check("length", "length(sku) = 9"),
    Check("not blank", "length(trim(email)) > 6"),
    Check("lower case", "email = lower(email)"),
    Check("LIKE prefix", "sku LIKE 'AB-%'"),
    Check("LIKE pieces", "email LIKE '%@%.%'"),
    Check("LIKE wildcards", "email LIKE '%_@_%._%'"),
    Check("regex code", f"sku RLIKE r'{SKU}'", f"regexp_matches(sku, '{SKU}')"),
    Check("regex email", f"email RLIKE r'{EMAIL}'", f"regexp_matches(email, '{EMAIL}')"),
    Check("date bound", "placed < DATE '2026-01-01'"),
    Check("two dates", "shipped >= placed"),
    Check("year", "year(placed) BETWEEN 2015 AND 2025"),
    Check(
        "datediff",
        "datediff(shipped, placed) >= 0",
        "datediff('day', placed, shipped) >= 0",
    ),
    Check("interval", "placed <= shipped + INTERVAL 30 DAYS"),
    Check("date of timestamp", "CAST(created AS DATE) = placed"),
]


def with_relycheck(binary: Path, rules: Path) -> int:
    command = [str(binary), "check", str(rules), "--format", "json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1):
        sys.exit(done.stderr)
    return int(json.loads(done.stdout)["constraints"][0]["violations"])


def with_duckdb(data: Path, condition: str) -> int:
    query = f"SELECT count(*) FROM read_parquet(?) WHERE ({condition}) IS NOT TRUE"
    with connect() as connection:
        return int(connection.execute(query, [str(data)]).fetchall()[0][0])


def in_turns(*counters: Callable[[], int]) -> list[tuple[float, int]]:
    """For each, the median time and the count."""
    runs: list[list[tuple[float, int]]] = [[] for _ in counters]
    for _ in range(REPEATS):
        for done, count in zip(runs, counters, strict=True):
            start = time.perf_counter()
            violations = count()
            done.append((time.perf_counter() - start, violations))
    return [sorted(done)[REPEATS // 2] for done in runs]


def main() -> int:
    parser = argparse.ArgumentParser(description="Time CHECK predicates beside DuckDB.")
    parser.add_argument("--bin", type=Path, required=True, help="a release build of relycheck")
    parser.add_argument("--only", default="", help="run the checks whose names contain this")
    parser.add_argument("dir", type=Path, help="where the data is kept")
    args = parser.parse_args()

    args.dir.mkdir(parents=True, exist_ok=True)
    data, rules = args.dir / "orders.parquet", args.dir / "rules.yaml"
    if not data.exists():
        unfinished = data.with_suffix(".tmp")
        connect().sql(ORDERS).write_parquet(str(unfinished))
        unfinished.rename(data)

    print(f"{'check':20}{'relycheck':>10}{'DuckDB':>10}{'speed-up':>10}")
    failed = False
    for check in (check for check in CHECKS if args.only in check.name):
        table = {"path": data.name, "checks": {"timed": check.spark}}
        rules.write_text(json.dumps({"tables": {"orders": table}}))
        (ours, found), (theirs, wanted) = in_turns(
            partial(with_relycheck, args.bin, rules), partial(with_duckdb, data, check.duckdb or check.spark)
        )
        note = "" if found == wanted else f"  {found} violations, but DuckDB counts {wanted}"
        print(
            f"{check.name:20}{ours:9.3f}s{theirs:9.3f}s{theirs / ours:9.1f}x{note}",
            flush=True,
        )
        failed |= bool(note) or ours > theirs
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
