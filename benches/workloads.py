#!/usr/bin/env python3
"""Write the six main workloads."""

import argparse
import math
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb
import yaml

Rules = dict[str, dict[str, Any]]
Workload = Callable[[Path, float], Rules]
# Shuffling more than this at once takes more memory than a small machine has.
FACTS_PER_FILE = 40_000_000


def connect() -> duckdb.DuckDBPyConnection:
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.execute("SET enable_progress_bar = false")
    return db


def write(out: Path, name: str, query: str, options: str = "COMPRESSION snappy") -> str:
    connect().execute(f"COPY ({query}) TO '{out / name}.parquet' (FORMAT parquet, ROW_GROUP_SIZE 500000, {options})")
    return f"{name}.parquet"


def fk(columns: str, parent: str) -> dict[str, Any]:
    return {"columns": columns.split(), "references": parent}


def tpch_rules(extension: str) -> Rules:
    """The keys of TPC-H clause 1.4.2, and range checks in its spirit."""
    rules: Rules = {
        "region": {"primary_key": ["r_regionkey"]},
        "nation": {"primary_key": ["n_nationkey"], "foreign_keys": [fk("n_regionkey", "region")]},
        "supplier": {"primary_key": ["s_suppkey"], "foreign_keys": [fk("s_nationkey", "nation")]},
        "customer": {"primary_key": ["c_custkey"], "foreign_keys": [fk("c_nationkey", "nation")]},
        "part": {"primary_key": ["p_partkey"], "checks": {"size": "p_size >= 0", "price": "p_retailprice >= 0"}},
        "partsupp": {
            "primary_key": ["ps_partkey", "ps_suppkey"],
            "foreign_keys": [fk("ps_partkey", "part"), fk("ps_suppkey", "supplier")],
            "checks": {"stock": "ps_availqty >= 0", "cost": "ps_supplycost >= 0"},
        },
        "orders": {
            "primary_key": ["o_orderkey"],
            "foreign_keys": [fk("o_custkey", "customer")],
            "not_null": ["o_custkey", "o_orderdate", "o_comment"],
            "checks": {"total": "o_totalprice >= 0", "status": "o_orderstatus IN ('F', 'O', 'P')"},
        },
        "lineitem": {
            "primary_key": ["l_orderkey", "l_linenumber"],
            "foreign_keys": [
                fk("l_orderkey", "orders"),
                fk("l_partkey", "part"),
                fk("l_suppkey", "supplier"),
                fk("l_partkey l_suppkey", "partsupp"),
            ],
            "not_null": ["l_partkey", "l_suppkey", "l_shipdate", "l_comment"],
            "checks": {
                "quantity": "l_quantity >= 0",
                "discount": "l_discount BETWEEN 0 AND 1",
                "dates": "l_shipdate <= l_receiptdate",
            },
        },
    }
    return {name: {"path": f"{name}.{extension}", **rule} for name, rule in rules.items()}


def tpchgen(out: Path, file_format: str, factor: float) -> Rules:
    program = Path(sys.executable).with_name("tpchgen-cli")
    subprocess.run([program, file_format, "-s", str(factor), "--output-dir", out], check=True)
    return tpch_rules(file_format)


def tpch(out: Path, scale: float) -> Rules:
    """TPC-H at factor 10: dense integer keys in order."""
    return tpchgen(out, "parquet", 10 * scale)


def csv(out: Path, scale: float) -> Rules:
    """TPC-H at factor 2 as CSV with no declared types."""
    return tpchgen(out, "csv", 2 * scale)


def star(out: Path, facts: int, key: Callable[[str], str], flawed: bool = False) -> Rules:
    """A fact table and two dimensions, rows in random order; `key` turns a serial number into a key."""
    users, products = facts // 8, facts // 200
    sale = "CASE WHEN hash(i, 1) % 100 = 0 THEN i // 2 ELSE i END" if flawed else "i"
    reach = users + users // 100 if flawed else users
    amount = f"((hash(i, 4) % 90000)::BIGINT + {-90 if flawed else 1}) / 100"
    tables = {
        "users": f"SELECT {key('i')} id, 'u' || i || '@example.com' email FROM range({users}) r(i) ORDER BY hash(i, 5)",
        "products": f"SELECT {key('i')} id FROM range({products}) r(i) ORDER BY hash(i, 6)",
    }
    paths = {name: write(out, name, query) for name, query in tables.items()}
    files = math.ceil(facts / FACTS_PER_FILE)
    for file in range(files):
        sales = f"""SELECT {key(sale)} id, {key(f'(hash(i, 2) % {reach})::BIGINT')} user_id,
                           CASE WHEN i % 50 > 0 THEN {key(f'(hash(i, 3) % {products})::BIGINT')} END product_id,
                           ({amount})::DECIMAL(10, 2) amount
                    FROM range({file}, {facts}, {files}) r(i) ORDER BY hash(i, 7)"""
        write(out, f"sales{file or ''}", sales)
    paths["sales"] = "sales*.parquet" if files > 1 else "sales.parquet"
    return {
        "users": {"path": paths["users"], "primary_key": ["id"], "unique": [["email"]]},
        "products": {"path": paths["products"], "primary_key": ["id"]},
        "sales": {
            "path": paths["sales"],
            "primary_key": ["id"],
            "foreign_keys": [fk("user_id", "users"), fk("product_id", "products")],
            "not_null": ["user_id", "product_id"] if flawed else ["user_id"],
            "checks": {"amount": "amount > 0"},
        },
    }


def hashed(out: Path, scale: float) -> Rules:
    """40 million facts whose keys are 64-bit hashes."""
    return star(out, int(40e6 * scale), lambda n: f"(hash({n})::HUGEINT - 9223372036854775808)::BIGINT")


def strings(out: Path, scale: float) -> Rules:
    """16 million facts whose keys are MD5 strings, as dbt makes them."""
    return star(out, int(16e6 * scale), lambda n: f"md5(({n})::VARCHAR)")


def dirty(out: Path, scale: float) -> Rules:
    """40 million facts with shuffled serial keys, about 1% duplicates and 1% orphans."""
    return star(out, int(40e6 * scale), lambda n: f"(({n}) + 1000000)::BIGINT", flawed=True)


def many(out: Path, scale: float) -> Rules:
    """200 Delta tables of 20,000 rows in four commits, each referencing an earlier one."""
    from deltalake import write_deltalake

    db = connect()
    rules: Rules = {}
    for n in range(int(200 * scale)):
        for start in range(0, 20000, 5000):
            rows = db.sql(f"SELECT i id, (hash(i, {n}) % 20000)::BIGINT up FROM range({start}, {start + 5000}) r(i)")
            write_deltalake(out / f"t{n}", rows.to_arrow_table(), mode="append")
        rules[f"t{n}"] = {"path": f"t{n}", "primary_key": ["id"], "foreign_keys": [fk("up", f"t{n // 2}")]}
    return rules


WORKLOADS: dict[str, Workload] = {make.__name__: make for make in (tpch, hashed, strings, dirty, csv, many)}


def generate(make: Workload, out: Path, scale: float) -> None:
    """Write one workload unless a finished copy is there."""
    if not (out / "rules.yaml").exists():
        out.mkdir(parents=True, exist_ok=True)
        rules = make(out, scale)
        (out / "rules.yaml").write_text(yaml.safe_dump({"tables": rules}, sort_keys=False, default_flow_style=None))


def main(workloads: dict[str, Workload]) -> None:
    parser = argparse.ArgumentParser(description="Write workloads, each a folder of tables with a rules.yaml.")
    parser.add_argument("out", type=Path)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(workloads)}; all by default")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of rows")
    args = parser.parse_args()
    for name in args.names or workloads:
        generate(workloads[name], args.out / name, args.scale)


if __name__ == "__main__":
    main(WORKLOADS)
