# /// script
# requires-python = ">=3.15"
# ///
"""Rewrite a Parquet file with pyarrow or fastavro.

Usage: convert.py SOURCE TARGET OPTIONS [TARGET OPTIONS]...

A TARGET that ends in .avro is written by fastavro.writer, and any other by
pyarrow.parquet.write_table. OPTIONS is a JSON object of that function's keyword arguments.
"""

import itertools
import json
import sys
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq

type AvroType = str | list[AvroType] | dict[str, object]

PRIMITIVE_TYPES: dict[pa.DataType, AvroType] = {
    pa.bool_(): "boolean",
    pa.int32(): "int",
    pa.int64(): "long",
    pa.float32(): "float",
    pa.float64(): "double",
    pa.string(): "string",
    pa.json_(): "string",
    pa.binary(): "bytes",
    pa.uuid(): {"type": "string", "logicalType": "uuid"},
    pa.date32(): {"type": "int", "logicalType": "date"},
    pa.time64("us"): {"type": "long", "logicalType": "time-micros"},
}


def convert_nullable_type(arrow_type: pa.DataType, name: str) -> AvroType:
    """Return the union of null and the Avro type for arrow_type."""
    return ["null", convert_type(arrow_type, name)]


def convert_type(arrow_type: pa.DataType, name: str) -> AvroType:
    """Return the Avro type for arrow_type. name prefixes the names of its records."""
    if isinstance(arrow_type, pa.StructType):
        fields = [
            {
                "name": field.name,
                "type": convert_nullable_type(field.type, f"{name}_{index}"),
            }
            for index, field in enumerate(arrow_type)
        ]
        return {"type": "record", "name": name, "fields": fields}
    if isinstance(arrow_type, pa.MapType):
        values = convert_nullable_type(arrow_type.item_type, name)
        return {"type": "map", "values": values}
    if isinstance(arrow_type, pa.ListType):
        items = convert_nullable_type(arrow_type.value_type, name)
        return {"type": "array", "items": items}
    if isinstance(arrow_type, pa.TimestampType):
        return {"type": "long", "logicalType": "timestamp-micros"}
    if isinstance(arrow_type, pa.Decimal128Type):
        return {
            "type": "bytes",
            "logicalType": "decimal",
            "precision": arrow_type.precision,
            "scale": arrow_type.scale,
        }
    return PRIMITIVE_TYPES[arrow_type]


def write_table(table: pa.Table, target: Path, options_json: str) -> None:
    """Write table in the format that the extension of target names."""
    options = json.loads(options_json)
    if target.suffix != ".avro":
        pq.write_table(table, target, **options)
        return
    schema = convert_type(pa.struct(table.schema), "Event")
    rows = itertools.chain.from_iterable(
        batch.to_pylist(maps_as_pydicts="strict") for batch in table.to_batches(max_chunksize=1000)
    )
    with target.open("wb") as output:
        fastavro.writer(output, schema, rows, **options)


def main() -> None:
    """Write each target that the command line names."""
    table = pq.read_table(sys.argv[1])
    for target, options_json in itertools.batched(sys.argv[2:], 2, strict=True):
        write_table(table, Path(target), options_json)


if __name__ == "__main__":
    main()
