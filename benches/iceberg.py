"""Time an Iceberg table of 20 million rows beside its own data files read as plain Parquet.

Usage: iceberg.py --bin BINARY DIR    (needs pyiceberg[pyarrow,sql-sqlite] and numpy; the tables are
made in DIR once)

pyiceberg writes no delete files, so the tables that have them are committed here from its parts.
Exits with 1 if a row count is wrong, or if a table takes over 1.5 times as long as plain Parquet.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.manifest import (
    DataFile,
    DataFileContent,
    FileFormat,
    ManifestContent,
    ManifestEntry,
    ManifestEntryStatus,
    ManifestWriterV2,
    write_manifest_list,
)
from pyiceberg.table import Table
from pyiceberg.typedef import Record

FILES = 20
FILE_ROWS = 1_000_000
DELETE_EVERY = 100
REPEATS = 5
MOST_RATIO = 1.5
RULES = {
    "primary_key": "id",
    "unique": ["code"],
    "not_null": ["customer", "status"],
    "checks": {"paid": "total >= 0", "known": "status IN ('new', 'paid', 'shipped')"},
}


def orders(file: int) -> pa.Table:
    random = np.random.default_rng(file)
    ids = np.arange(file * FILE_ROWS, (file + 1) * FILE_ROWS)
    return pa.table(
        {
            "id": ids,
            "code": pa.array(ids * 2_654_435_761 % 10**12).cast(pa.string()),
            "customer": random.integers(0, 1_000_000, FILE_ROWS),
            "total": random.integers(0, 100_000, FILE_ROWS) / 100,
            "status": pa.array(["new", "paid", "shipped"]).take(random.integers(0, 3, FILE_ROWS)),
        }
    )


class DeleteManifestWriter(ManifestWriterV2):
    def content(self) -> ManifestContent:
        return ManifestContent.DELETES


def delete_file(path: Path, columns: dict[int, Any], equality_ids: list[int] | None) -> DataFile:
    arrays = {id_: pa.array(values) for id_, values in columns.items()}
    fields = [pa.field(f"c{id_}", array.type, metadata={"PARQUET:field_id": str(id_)}) for id_, array in arrays.items()]
    rows = pa.table(list(arrays.values()), schema=pa.schema(fields))
    pq.write_table(rows, path)
    return DataFile.from_args(
        content=DataFileContent(2 if equality_ids else 1),
        file_path=str(path),
        file_format=FileFormat.PARQUET,
        partition=Record(),
        record_count=len(rows),
        file_size_in_bytes=path.stat().st_size,
        equality_ids=equality_ids,
    )


def commit_deletes(table: Table, folder: Path, files: list[DataFile]) -> None:
    """Writes to `folder` the metadata of the same data files with these deletes."""
    current = table.current_snapshot()
    assert current is not None
    snapshot_id, sequence = current.snapshot_id, current.sequence_number or 0
    output = table.io.new_output(str(folder / "deletes.avro"))
    with DeleteManifestWriter(table.spec(), table.schema(), output, snapshot_id, "deflate") as out:
        for file in files:
            out.add_entry(ManifestEntry.from_args(status=ManifestEntryStatus.ADDED, data_file=file))
    output = table.io.new_output(str(folder / "list.avro"))
    with write_manifest_list(2, output, snapshot_id, None, sequence + 1, "deflate") as listing:
        listing.add_manifests([*current.manifests(table.io), out.to_manifest_file()])
    metadata = json.loads(table.metadata.model_dump_json())
    metadata["last-sequence-number"] = sequence + 1
    metadata["snapshots"][-1] |= {"sequence-number": sequence + 1, "manifest-list": output.location}
    (folder / "v1.metadata.json").write_text(json.dumps(metadata))


def generate(root: Path) -> None:
    root.mkdir(parents=True, exist_ok=True)
    catalog = SqlCatalog("bench", uri="sqlite://", warehouse=root.as_uri())
    catalog.create_namespace("shop")
    table = catalog.create_table("shop.orders", orders(0).schema, (root / "orders").as_uri())
    for file in range(FILES):
        table.append(orders(file))
    doomed = np.arange(0, FILE_ROWS, DELETE_EVERY)
    paths = [task.file.file_path for task in table.scan().plan_files()]
    for name in ["positions", "equality"]:
        folder, files = root / name, []
        folder.mkdir()
        for file, path in enumerate(paths):
            target = folder / f"{file}.parquet"
            if name == "positions":
                columns = {2147483546: [path] * len(doomed), 2147483545: doomed}
                files.append(delete_file(target, columns, None))
            else:
                files.append(delete_file(target, {1: doomed + file * FILE_ROWS}, [1]))
        commit_deletes(table, folder, files)


def audit(binary: Path, root: Path, where: dict[str, str]) -> tuple[float, int]:
    """The best time, and the number of rows."""
    rules = root / "rules.yaml"
    rules.write_text(json.dumps({"tables": {"orders": where | RULES}}))
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        command = [str(binary), "check", str(rules), "--format", "json"]
        report = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
        times.append(time.perf_counter() - start)
    return min(times), json.loads(report)["tables"][0]["rows"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, required=True)
    parser.add_argument("dir", type=Path)
    arguments = parser.parse_args()
    root = arguments.dir.resolve()
    if not (root / "equality/v1.metadata.json").exists():
        generate(root)
    rows = FILES * FILE_ROWS
    left = rows - rows // DELETE_EVERY
    plain, _ = audit(arguments.bin, root, {"path": "orders/data", "format": "parquet"})
    print(f"{'plain Parquet':<22}{plain:6.2f} s")
    passed = True
    for name, path, expected in [
        ("Iceberg", "orders", rows),
        ("1% position deletes", "positions/v1.metadata.json", left),
        ("1% equality deletes", "equality/v1.metadata.json", left),
    ]:
        seconds, found = audit(arguments.bin, root, {"path": path})
        print(f"{name:<22}{seconds:6.2f} s  {seconds / plain:.2f}x  {found:,} rows")
        passed &= found == expected and seconds <= MOST_RATIO * plain
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
