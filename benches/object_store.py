"""Time a key check on 200 Parquet files in S3, with and without 30 ms added to each request.

Usage: .ci/services --bench BINARY    (which installs the server and puts tests/services on the path)
"""

import os
import random
import sys
import tempfile
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from proxy import Proxy
from running import check, keyed
from servers import seaweedfs

FILES, ROWS = 200, 50_000
REPEATS = 3


def write_table(folder: Path) -> None:
    folder.mkdir()
    padding = pa.array([random.randbytes(16) for _ in range(ROWS)])
    for part in range(FILES):
        ids = pa.array(range(part * ROWS, (part + 1) * ROWS))
        pq.write_table(pa.table({"id": ids, "padding": padding}), folder / f"{part}.parquet", use_dictionary=False)


def measure(folder: Path, path: str, port: int, delay: float) -> str:
    seconds = []
    for _ in range(REPEATS):
        with Proxy(port) as proxy:
            proxy.hold = lambda _: time.sleep(delay)
            start = time.perf_counter()
            run = check(folder, proxy.url, keyed(folder, t=path))
            seconds.append(time.perf_counter() - start)
        assert run.code == 0 and run.rows == {"t": FILES * ROWS}
    megabytes = sum(request.size for request in proxy.requests) / 1e6
    return f"{min(seconds):.2f} s, {len(proxy.requests)} requests, {megabytes:.0f} MB"


def main() -> None:
    os.environ["RELYCHECK"] = str(Path(sys.argv[1]).resolve())
    with tempfile.TemporaryDirectory() as scratch, seaweedfs(folder := Path(scratch)) as store:
        write_table(folder / "t")
        store.upload(folder / "t", "t")
        print(f"table: {sum(file.stat().st_size for file in (folder / 't').iterdir()) / 1e6:.0f} MB")
        print("on disk:", measure(folder, "t", store.port, 0))
        print("S3:", measure(folder, "s3://lake/t", store.port, 0))
        print("S3, 30 ms a request:", measure(folder, "s3://lake/t", store.port, 0.03))


if __name__ == "__main__":
    main()
