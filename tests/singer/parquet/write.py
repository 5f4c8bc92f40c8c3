"""Writes the sample files beside it with pyarrow, the library that the Meltano SDK writes Parquet with."""

import datetime as dt
import pathlib
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq

HERE = pathlib.Path(__file__).parent
BEFORE_1970 = dt.datetime(1969, 12, 31, 23, 59, 59, 999999)

columns = {
    "id": pa.array([2**63 - 1, -(2**63)]),
    "unsigned": pa.array([2**64 - 1, None], pa.uint64()),
    "wide": pa.array([Decimal("-12345678901234567890.123456789012345678"), Decimal("0.000000000000000001")]),
    "narrow": pa.array([Decimal("-0.05"), Decimal("1.10")]),
    "ratio": pa.array([0.1, float("nan")]),
    "instant": pa.array([1710052200123456789, None], pa.timestamp("ns", "UTC")),
    "local": pa.array([BEFORE_1970, dt.datetime(9999, 12, 31)]),
    "day": pa.array([dt.date(1, 1, 1), dt.date(2024, 2, 29)]),
    "clock": pa.array([dt.time(23, 59, 59, 1), dt.time(0)]),
    "word": pa.array(['a"\n\u00e9\U0001f600', ""]),
    "flag": pa.array([True, None]),
    "raw": pa.array([b"\x00\xff", None]),
    "token": pa.array([uuid.UUID(int=1).bytes, None], pa.uuid()),
    "document": pa.array(['{"n":\n0.12345678901234567890123}', None], pa.json_()),
    "nested": pa.array([{"prices": [Decimal("1.50"), None], "on": dt.date(2024, 1, 1)}, {"prices": [], "on": None}]),
    "counts": pa.array([[("a", 2**53 + 1)], None], pa.map_(pa.string(), pa.int64())),
    "nothing": pa.array([None, None]),
}


def write(name, table, **options):
    pq.write_table(pa.table(table), HERE / f"{name}.parquet", store_schema=False, write_statistics=False, **options)


write("types", columns, store_decimal_as_integer=True)
write("int96", {"at": pa.array([BEFORE_1970])}, use_deprecated_int96_timestamps=True)
write("integer-map", {"m": pa.array([[(1, 2)]], pa.map_(pa.int64(), pa.int64()))})
for codec in ["gzip", "brotli", "zstd"]:
    write(codec, {"id": [1, 2, 3], "price": [Decimal("1.10")] * 3}, compression=codec, row_group_size=2)
