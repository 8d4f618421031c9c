#!/usr/bin/env python3
"""Write the wide set of workloads: other key types, layouts, codecs and formats than the main six."""

import json
import struct
import zlib
from collections.abc import Callable
from pathlib import Path

import pyarrow.parquet as pq
from workloads import Rules, Workload, connect, fk, main, star, write

ROWS = 10e6
EVENTS = """
SELECT i id, 'u-' || md5(i::VARCHAR)[:16] uid, (hash(i) % 100000)::INT shop, hash(i, 1) % 1000000 / 7.0 score,
       (hash(i, 2) % 100000 / 100)::DECIMAL(10, 2) amount,
       TIMESTAMP '2024-01-01' + to_seconds((hash(i, 3) % 30000000)::BIGINT) happened,
       ['new', 'paid', 'sent'][1 + (hash(i, 4) % 3)::INT] status,
       CASE WHEN i % 9 > 0 THEN 'note, with "quotes" number ' || i % 977 END memo
FROM range({rows}) r(i)"""


def keyed(key: str) -> Workload:
    """The star schema, with `key` turning the serial number `N_` into a key."""
    return lambda out, scale: star(out, int(ROWS * scale), lambda n: key.replace("N_", f"({n})"))


def serial(n: str) -> str:
    return f"(({n}) * 7)::BIGINT"


def rewritten(save: Callable[[Path, Path], None], key: Callable[[str], str] = serial) -> Workload:
    """The star schema, with its fact table saved again in another way."""

    def make(out: Path, scale: float) -> Rules:
        rules = star(out, int(ROWS * scale), key)
        source = out / rules["sales"]["path"]
        save(source, out / "facts")
        source.unlink()
        rules["sales"]["path"] = next(out.glob("facts*")).name
        return rules

    return make


def as_parquet(rows_per_group: int, codec: str, **options: object) -> Callable[[Path, Path], None]:
    def save(source: Path, target: Path) -> None:
        table = pq.read_table(source)
        pq.write_table(
            table, target.with_suffix(".parquet"), row_group_size=rows_per_group, compression=codec, **options
        )

    return save


def as_small_files(source: Path, target: Path) -> None:
    target.mkdir()
    table = pq.read_table(source)
    for start in range(0, len(table), 2500):
        pq.write_table(table.slice(start, 2500), target / f"part-{start:09}.parquet")


def deletion_vector(rows: range) -> bytes:
    """The Delta protocol's file for one vector, with fewer than 4,096 rows in every 65,536."""
    groups: dict[int, list[int]] = {}
    for row in rows:
        groups.setdefault(row >> 16, []).append(row & 0xFFFF)
    heads, offsets, bodies = b"", b"", b""
    for high, lows in groups.items():
        heads += struct.pack("<HH", high, len(lows) - 1)
        offsets += struct.pack("<I", 8 + 8 * len(groups) + len(bodies))
        bodies += struct.pack(f"<{len(lows)}H", *lows)
    bitmap = struct.pack("<IQIII", 1681511377, 1, 0, 12346, len(groups)) + heads + offsets + bodies
    return b"\1" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))


def as_delta_with_deletions(source: Path, target: Path) -> None:
    from deltalake import write_deltalake

    table = pq.read_table(source)
    write_deltalake(target, table, target_file_size=16 << 20, configuration={"delta.enableDeletionVectors": "true"})
    log = target / "_delta_log" / f"{0:020}.json"
    actions = [json.loads(line) for line in log.read_text().splitlines()]
    for add in (action["add"] for action in actions if "add" in action):
        deleted = range(3, json.loads(add["stats"])["numRecords"], 50)
        vector = (target / f"{add['path']}.deleted").resolve()
        size = vector.write_bytes(deletion_vector(deleted)) - 9
        add["deletionVector"] = {
            "storageType": "p",
            "pathOrInlineDv": vector.as_uri(),
            "offset": 1,
            "sizeInBytes": size,
            "cardinality": len(deleted),
        }
    log.write_text("".join(json.dumps(action) + "\n" for action in actions))


def pair(parents: str, children: str, key: str) -> Workload:
    """A parent of a million rows and a child of ten, each selected from serial numbers `i`."""

    def make(out: Path, scale: float) -> Rules:
        rows = int(ROWS * scale)
        parent = write(out, "parent", f"SELECT {parents} FROM range({rows // 10}) r(i)")
        picks = f"SELECT i n, (hash(i) % {rows // 10})::BIGINT i FROM range({rows}) r(i)"
        child = write(out, "child", f"SELECT {children} FROM ({picks})")
        return {
            "parent": {"path": parent, "primary_key": key.split()},
            "child": {"path": child, "primary_key": [*key.split(), "line"], "foreign_keys": [fk(key, "parent")]},
        }

    return make


def tables(rules: Rules, **queries: str) -> Workload:
    """One table for each query, in which `{rows}` is the size of a large table."""

    def make(out: Path, scale: float) -> Rules:
        paths = {name: write(out, name, query.format(rows=int(ROWS * scale))) for name, query in queries.items()}
        return {name: {"path": path, **rules[name]} for name, path in paths.items()}

    return make


def keyed_by(columns: str, key: str = "a", **rule: object) -> Workload:
    """One table, selected from serial numbers `i`."""
    return tables({"t": {"primary_key": key.split(), **rule}}, t=f"SELECT {columns} FROM range({{rows}}) r(i)")


def select(columns: str, first: int, end: int) -> str:
    return f"SELECT {columns} FROM range({first}, {end}) r(i)"


def in_text(extension: str, columns: str, share: float = 0.5, files: int = 1, **rule: object) -> Workload:
    """One table with the key `a`, and a share of the usual number of rows."""

    def make(out: Path, scale: float) -> Rules:
        db, rows = connect(), int(ROWS * scale * share / files)
        for n in range(files):
            query, kind = select(columns, n * rows, (n + 1) * rows), "json" if extension == "jsonl" else "csv"
            db.execute(f"COPY ({query}) TO '{out}/t{n:03}.{extension}' (FORMAT {kind})")
        return {"t": {"path": f"t{'*' if files > 1 else '000'}.{extension}", "primary_key": ["a"], **rule}}

    return make


def by_arrow(columns: str, share: float = 1, rule: dict[str, object] | None = None, **options: object) -> Workload:
    """The same in Parquet as PyArrow writes it: dictionaries first, and plain pages once those are full."""

    def make(out: Path, scale: float) -> Rules:
        rows = connect().sql(select(columns, 0, int(ROWS * scale * share))).to_arrow_table()
        pq.write_table(rows, out / "t.parquet", **options)
        return {"t": {"path": "t.parquet", "primary_key": ["a"], **(rule or {})}}

    return make


def several(count: int, column: str) -> str:
    """The key `a`, and columns from `c0` on, in whose expression `K_` is their number."""
    return ", ".join(["i a", *(f"{column.replace('K_', str(k))} c{k}" for k in range(count))])


def measures(column: str, test: str, count: int = 3) -> Workload:
    """CSV with several such columns, each under a check."""
    return in_text("csv", several(count, column), 0.2, checks={f"c{k}": f"c{k} {test}" for k in range(count)})


def parent_and_child(parents: str, children: str, rows: int) -> Workload:
    """A large parent and a small child."""
    return tables(
        {"p": {"primary_key": ["id"]}, "c": {"primary_key": ["line"], "foreign_keys": [fk("id", "p")]}},
        p=f"SELECT {parents} id FROM range({{rows}}) r(i)",
        c=f"SELECT i line, {children} id FROM range({rows}) r(i)",
    )


def digest(n: str) -> str:
    return f"md5(({n})::VARCHAR)"


def events(file: str, options: str) -> Workload:
    def make(out: Path, scale: float) -> Rules:
        connect().execute(f"COPY ({EVENTS.format(rows=int(ROWS * scale * 0.3))}) TO '{out / file}' ({options})")
        checks = {"paid": "amount >= 0", "open": "status IN ('new', 'paid')", "low": "score < 140000"}
        required = ["shop", "happened", "memo"]
        rule = {"path": file, "primary_key": ["id"], "unique": [["uid"]], "not_null": required, "checks": checks}
        return {"events": rule}

    return make


TENANT = "'tenant-' || i % 50 tenant, i // 50 id"
TRIPLE = "(hash(i) >> 1)::BIGINT account, DATE '2020-01-01' + (i % 1500)::INT opened, (i % 7)::SMALLINT branch"
NAMES = "'customer-' || hash(i) % 1000000007 first, 'region/' || i % 977 || '/' || i AS second"
SOMETIMES_REPEATED = "CASE WHEN hash(i) % 100 = 0 THEN i // 2 ELSE i END"
MEASURES = ", ".join(f"(hash(i, {n}) % {10 ** (1 + n % 7)})::INT m{n}" for n in range(20))
DELTA_ENCODED = {"id": "DELTA_BINARY_PACKED", "user_id": "DELTA_BINARY_PACKED", "product_id": "DELTA_BINARY_PACKED"}
SHARED_PREFIXES = dict.fromkeys(DELTA_ENCODED, "DELTA_BYTE_ARRAY")
NESTED = "{'x': i, 'tags': ['p', 'q' || i], 'geo': {'lat': i / 7, 'lon': i / 9}}"

SHAPES: dict[str, Workload] = {
    "uuid": keyed("md5(N_::VARCHAR)::UUID"),
    "short-codes": keyed("'C' || N_"),
    "long-urls": keyed("'https://shop.example.com/catalogue/items/by-number/' || N_ || '?view=full'"),
    "decimal38": keyed("(N_::HUGEINT * 100000000000000000003)::DECIMAL(38, 0)"),
    "doubles": keyed("(N_ / 8)::DOUBLE"),
    "timestamps": keyed("TIMESTAMP '2020-01-01' + to_milliseconds(N_::BIGINT * 1237)"),
    "text-and-number": pair(TENANT, f"{TENANT}, n line", "tenant id"),
    "three-columns": pair(TRIPLE, f"{TRIPLE}, n line", "account opened branch"),
    "skew": pair("(hash(i) >> 1)::BIGINT id", "(hash(1000000 // (i + 1) - 1) >> 1)::BIGINT id, n line", "id"),
    "loaded-twice": keyed("(hash(N_ // 2) >> 1)::BIGINT"),
    "text-loaded-twice": keyed("md5((N_ // 2)::VARCHAR)"),
    "mostly-broken": pair("i * 11 id", "i * 5 id, n % 3 line", "id"),
    "few-distinct": pair("(hash(i) >> 1)::BIGINT id", "(hash(i % 1000) >> 1)::BIGINT id, 1 line", "id"),
    "zstd": rewritten(as_parquet(1 << 20, "zstd")),
    "gzip": rewritten(as_parquet(1 << 20, "gzip")),
    "tiny-row-groups": rewritten(as_parquet(1000, "snappy")),
    "one-row-group": rewritten(as_parquet(1 << 26, "lz4")),
    "4000-files": rewritten(as_small_files),
    "deletion-vectors": rewritten(as_delta_with_deletions),
    "uuid-text": keyed("md5(N_::VARCHAR)::UUID::VARCHAR"),
    "sha256": keyed("sha256(N_::VARCHAR)"),
    "emails-loaded-twice": keyed("'user.' || hash(N_ // 2) % 100000000000 || '@mail.example.com'"),
    "two-texts": pair(NAMES, f"{NAMES}, n line", "first second"),
    "text-orphans": pair("'order-' || hash(i * 11) id", "'order-' || hash(i * 5) id, n line", "id"),
    "text-small-pages": rewritten(as_parquet(1 << 20, "snappy"), digest),
    "text-zstd": rewritten(as_parquet(122_880, "zstd"), digest),
    "delta-encoding": rewritten(as_parquet(1 << 20, "snappy", use_dictionary=False, column_encoding=DELTA_ENCODED)),
    "self-reference": tables(
        {"posts": {"primary_key": ["id"], "foreign_keys": [fk("reply_to", "posts")]}},
        posts="SELECT hash(i) >> 1 id, CASE WHEN i % 3 > 0 THEN hash((hash(i, 1) % {rows})::BIGINT) >> 1 END reply_to "
        "FROM range({rows}) r(i)",
    ),
    "one-to-one": tables(
        {"people": {"primary_key": ["id"]}, "cards": {"primary_key": ["id"], "foreign_keys": [fk("id", "people")]}},
        people="SELECT 'P-' || hash(i) id FROM range({rows} // 2) r(i)",
        cards="SELECT 'P-' || hash(i) id FROM range({rows} // 2) r(i) ORDER BY hash(i, 1)",
    ),
    "large-parent": parent_and_child(digest("i"), digest("i * 7"), 10_000),
    "parent-few-distinct": parent_and_child(
        "'category-name-' || hash(i) % 300", "'category-name-' || i % 310", 100_000
    ),
    "text-few-distinct": keyed_by("'https://example.com/articles/' || hash(i) % 300 a"),
    "text-50-times": keyed_by("'customer-number-' || hash(i) % 200000 a"),
    "text-runs": keyed_by("'order-line-' || hash(i // 4) a"),
    "text-placeholders": keyed_by("if(hash(i) % 3 = 0, 'nobody@example.com', hash(i, 1) || '@example.com') a"),
    "text-some-repeats": keyed_by(f"{digest(SOMETIMES_REPEATED)} a"),
    "text-sorted": keyed_by("printf('ORD-%012d', i) a"),
    "mostly-null": keyed_by(f"CASE WHEN hash(i) % 10 = 0 THEN {digest('i')} END a"),
    "pairs-few-distinct": keyed_by("'country-name-' || hash(i) % 40 a, 'product-line-' || hash(i, 1) % 50 b", "a b"),
    "pairs-50-times": keyed_by("'country-name-' || hash(i) % 400 a, 'product-line-' || hash(i, 1) % 500 b", "a b"),
    "six-columns": keyed_by(", ".join(f"hash(i, '{name}') >> 1 {name}" for name in "abcdef"), "a b c d e f"),
    "csv-few-distinct": in_text("csv", "'category-name-' || hash(i) % 300 a, i b"),
    "csv-gzip-repeats": in_text("csv.gz", f"'u' || hash({SOMETIMES_REPEATED}) a, i b"),
    "twenty-checks": keyed_by(f"i a, {MEASURES}", checks={f"m{n}": f"m{n} BETWEEN 1 AND 9999998" for n in range(20)}),
    "json-lines": events("events.jsonl", "FORMAT json"),
    "csv-mixed": events("events.csv", "FORMAT csv"),
    "csv-quoted": events("events.csv", r"FORMAT csv, FORCE_QUOTE *, NEW_LINE '\r\n'"),
    "csv-gzip": events("events.csv.gz", "FORMAT csv"),
    "csv-gzip-100-files": in_text("csv.gz", "hash(i) >> 1 a, 'n' || i b, i / 7 c", 0.4, files=100),
    "csv-wide": in_text("csv", several(100, "hash(i, K_) % 1000"), 0.1),
    "csv-long-text": in_text("csv", "i a, repeat('some, long\n text ', 30) || i b", 0.1),
    "csv-doubles": measures("hash(i, K_) / 1e19", "< 1.8", 6),
    "json-nested": in_text("jsonl", f"{digest('i')} a, {NESTED} b, repeat('words ', 20) c", 0.15),
    "json-long-text": in_text("jsonl", "i a, repeat('some \"long\"\n text here, and more words ', 15) || i b", 0.06),
    "csv-exponents": measures("hash(i, K_) / 1e25", "< 1.8e-6"),
    "csv-fixed-exponents": measures("printf('%.12e', hash(i, K_) / 1e9)", "< 1.8e10"),
    "csv-floats": measures("(hash(i, K_) / 1e16)::FLOAT", "BETWEEN 0 AND 1800"),
    "csv-float-ratios": measures("(hash(i, K_) / 1e16)::FLOAT", "/ 7 < 250"),
    "csv-coordinates": measures("round(hash(i, K_) / 1e17 - 90, 11)", "BETWEEN -90 AND 90"),
    "csv-booleans": in_text("csv", several(3, "hash(i, K_) % 9 > 0"), checks={"any": "c0 OR c1 OR c2"}),
    "csv-padded-codes": in_text("csv", "printf('%010d', i) a, i b"),
    "json-arrays": in_text("jsonl", "i a, range(i, i + 40) b", 0.08),
    "brotli": rewritten(as_parquet(1 << 20, "brotli")),
    "text-delta-encoding": rewritten(
        as_parquet(1 << 20, "zstd", use_dictionary=False, data_page_version="2.0", column_encoding=SHARED_PREFIXES),
        lambda n: f"printf('CUST-%010d', {n})",
    ),
    "million": lambda out, scale: star(out, int(ROWS * scale / 10), serial),
    "one-key-million": tables({"t": {"primary_key": ["a"]}}, t="SELECT hash(i) >> 1 a FROM range({rows} // 10) r(i)"),
    "one-key-100000": tables({"t": {"primary_key": ["a"]}}, t="SELECT hash(i) >> 1 a FROM range({rows} // 100) r(i)"),
    "numbers-50-times": keyed_by("(hash(hash(i) % 200000) >> 1)::BIGINT a"),
    "sorted-runs": keyed_by("(i // 5) * 1000003 a"),
    "text-zipf": keyed_by("'user-' || hash(10000000 // (1 + hash(i) % 10000000) + hash(i, 1) % 3 // 2 * i) a"),
    "numbers-twice-apart": by_arrow("(hash(i % 5000000) >> 1)::BIGINT a"),
    "text-twice-apart": by_arrow("'k' || hash(i % 5000000) a", compression="lz4"),
    "one-repeat": by_arrow(f"{digest('i % 9999999')} a", compression="zstd"),
    "short-text-repeats": by_arrow("'c' || hash(i) % 30000 a"),
    "short-decimals": by_arrow(
        several(2, "(hash(i, K_) % 9000000 * 0.01)::DECIMAL(12, 2)"),
        rule={"checks": {"sum": "c0 + c1 < 170000", "paid": "c0 > 0"}},
    ),
    "null-columns": by_arrow(
        several(5, f"if(hash(i, K_) % 9 = 0, NULL, {digest('i')}[:10])"), 0.5, {"not_null": [f"c{k}" for k in range(5)]}
    ),
    "decimal-ratios": keyed_by(
        several(2, "(1 + hash(i, K_) % 100000 / 100)::DECIMAL(18, 2)"), checks={"share": "c0 / c1 < 500"}
    ),
    "all-null": keyed_by("NULL::VARCHAR a, i b"),
    "json-3000-files": in_text("jsonl", "i a, 'n' || i b", 0.1, files=3000),
    "300-columns": by_arrow(several(300, "(i % (K_ + 2))::INT"), 0.2, {"not_null": ["c1", "c2"]}, row_group_size=20000),
}

if __name__ == "__main__":
    main(SHAPES)
