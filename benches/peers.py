"""Does one job of jobs.rs in DuckDB or Polars, and prints its seconds without Python's start."""

import importlib
import sys
import time

peer, job = sys.argv[1:]
library = importlib.import_module(peer)


def duckdb():
    source = SOURCES.get(job, "'orders.jsonl'")
    library.sql(f"""copy (
        with unrolled as (select id, customer.city, unnest(if(len(items) > 0, items, [null])) item from {source}),
        lines as (select id, city, item.sku, item.qty, item.price from unrolled)
        {QUERIES.get(job, "from lines")}) to 'out.csv'""")


SOURCES = {
    "array": "'orders.json'",
    "one document": "(select unnest(data, max_depth := 2) from read_json('reply.json', maximum_object_size = 4000000000))",
}
QUERIES = {
    "aggregate": "select city, sku, sum(qty) from lines group by all",
    "stringify": "select id, to_json(items) from 'orders.jsonl'",
    "parse": """select id, c.name, c.city
        from (select id, from_json(customer, '{"name":"varchar","city":"varchar"}') c from 'customers.csv')""",
}


def polars():
    col = library.col
    if job == "parse":
        fields = library.Struct(dict.fromkeys(["name", "city"], library.String))
        return library.scan_csv("customers.csv").with_columns(col("customer").str.json_decode(fields)).unnest("customer").sink_csv("out.csv")
    if job == "array":
        rows = library.read_json("orders.json").lazy()
    elif job == "one document":
        rows = library.read_json("reply.json").lazy().select(col("data").explode()).unnest("data")
    else:
        rows = library.scan_ndjson("orders.jsonl")
    if job == "stringify":
        # Only a struct can be encoded, so the array keeps its name around it.
        return rows.select("id", library.struct("items").struct.json_encode()).sink_csv("out.csv")
    rows = rows.select("id", col("customer").struct.field("city"), "items").explode("items", empty_as_null=True)
    rows = rows.select("id", "city", col("items").struct.field("sku", "qty", "price"))
    (rows.group_by("city", "sku").agg(col("qty").sum()) if job == "aggregate" else rows).sink_csv("out.csv")


start = time.perf_counter()
globals()[peer]()
print(time.perf_counter() - start)
