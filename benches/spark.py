#!/usr/bin/env python3
"""Time the local engine beside a Spark cluster with two workers. Run it with `.ci/spark --bench BINARY`."""

import tempfile
import time
from pathlib import Path

import workloads
import yaml
from clusters import check, standalone

FLAWS = {
    "customer": "FROM t WHERE c_custkey % 10007 <> 1 UNION ALL FROM t WHERE c_custkey % 50021 = 2",
    "orders": """SELECT * REPLACE (
        if(o_orderkey % 100003 = 1, NULL, o_custkey) AS o_custkey,
        if(o_orderkey % 100003 = 2, -o_totalprice, o_totalprice) AS o_totalprice) FROM t""",
    "partsupp": "FROM t WHERE ps_partkey % 20011 <> 1",
    "lineitem": """SELECT * REPLACE (
        if(l_orderkey % 200003 = 1, 1, l_linenumber) AS l_linenumber,
        if(l_orderkey % 200003 = 2, NULL, l_shipdate) AS l_shipdate) FROM t""",
}


def flawed_tpch(out: Path, factor: float) -> str:
    """Writes TPC-H with duplicates, orphans, NULLs and failed checks, and returns the name of its rules."""
    rules = workloads.tpchgen(out, "parquet", factor)
    for name, query in FLAWS.items():
        clean = (out / f"{name}.parquet").rename(out / "clean.parquet")
        workloads.write(out, name, f"WITH t AS (FROM '{clean}') {query}")
        clean.unlink()
    (out / "rules.yaml").write_text(yaml.safe_dump({"tables": rules}))
    return "rules.yaml"


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        source = flawed_tpch(folder, factor=1)

        def timed(label: str, *options: str) -> object:
            start = time.perf_counter()
            report = check(folder, source, *options)
            print(f"{label:24} {time.perf_counter() - start:7.2f} s")
            return report

        local = [timed("local") for _ in range(3)][0]
        with standalone(folder, workers=2) as cluster:
            for label in ("Spark, first run", "Spark, second run"):
                assert timed(label, "--remote", cluster.url) == local


if __name__ == "__main__":
    main()
