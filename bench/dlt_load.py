"""Loads the benchmark's orders from Singer messages on stdin with dlt: dlt_load.py CONFIG STRATEGY.

It takes dlt's fast route to PostgreSQL: Arrow tables, which skip row-by-row normalizing, sent as CSV through COPY.
Arrow also parses the JSON. Needs dlt[postgres,parquet] and, for scd2's row hash, pandas.
"""

import json
import sys

import dlt
import orjson
import pyarrow as pa
import pyarrow.json

config_path, strategy = sys.argv[1:]
with open(config_path) as file:
    config = json.load(file)


def read_orders():
    records = pyarrow.json.read_json(sys.stdin.buffer).column("record").drop_null()
    table = pa.Table.from_struct_array(records)
    # Arrow's CSV writer takes no nested values.
    attributes = pa.array([orjson.dumps(value) for value in table["attributes"].to_pylist()], pa.string())
    return table.set_column(table.schema.get_field_index("attributes"), "attributes", attributes)


table = read_orders()
disposition = {"disposition": "merge", "strategy": strategy}
orders = dlt.resource([table], name="orders", columns={"attributes": {"data_type": "json"}})
if strategy == "scd2":
    from dlt.sources.helpers.transform import add_row_hash_to_table

    orders.add_map(add_row_hash_to_table("row_hash"))
    orders.apply_hints(write_disposition={**disposition, "row_version_column_name": "row_hash"})
else:
    orders.apply_hints(write_disposition=disposition, primary_key="id")

url = "postgresql://{user}:{password}@{host}:{port}/{database}".format(**config)
pipeline = dlt.pipeline("bench", destination=dlt.destinations.postgres(url), dataset_name=config["default_target_schema"])
pipeline.run(orders, loader_file_format="csv")
