"""Does one job of jobs.rs in DuckDB or Polars, and prints its seconds without Python's start."""

import importlib
import sys
import time

peer, job, output = sys.argv[1:]
library = importlib.import_module(peer)


def duckdb():
    def flat(orders):
        return f"""select id, city, item.sku, item.qty, item.price
            from (select id, customer.city, unnest(if(len(items) > 0, items, [null])) item from {orders})"""

    orders, visits = "'orders.jsonl'", "'visits.parquet'"
    query = {
        "Flatten JSON Lines": flat(orders),
        "Flatten and aggregate": f"select city, sku, sum(qty) from ({flat(orders)}) group by all",
        "Stringify an array": f"select id, to_json(items) from {orders}",
        "Flatten a JSON array": flat("'orders.json'"),
        "Flatten one document": flat("(select unnest(data, max_depth := 2) from read_json('reply.json', maximum_object_size = 4000000000))"),
        "Parse a JSON column": """select id, c.name, c.city
            from (select id, from_json(customer, '{"name":"varchar","city":"varchar"}') c from 'customers.csv')""",
        "CSV to Parquet": "from 'visits.csv'",
        "Parquet to CSV": f"from {visits}",
        "Parquet to JSON Lines": f"from {visits}",
        "Filter": f"from {visits} where id >= 100000 and id < 150000 and device = 'phone'",
        "Few groups, from CSV": "select country, sum(seconds) from 'visits.csv' group by all",
        "Many groups": f"select email, sum(paid), max(seen) from {visits} group by all",
        "Count distinct": f"select country, count(distinct email) from {visits} group by all",
        "Join": f"select id, plan from {visits} join 'accounts.csv' using (email)",
        "Anti join": f"select id, paid from {visits} anti join 'accounts.csv' using (email)",
        "Sort": f"from {visits} order by email, paid desc",
        "Rank": f"select id, rank() over (order by paid) from {visits}",
        "Running total": f"select id, sum(paid) over (partition by email order by id) from {visits}",
        "Pivot": f"pivot {visits} on device using sum(paid) group by email",
        "Text functions": f"select upper(email), country || ': ' || device from {visits}",
        "Regular expression": f"select regexp_extract(email, '@([a-z0-9]+)', 1) from {visits}",
        "Dates": f"select strftime(seen at time zone 'UTC', '%d/%m/%Y'), month(seen at time zone 'UTC') from {visits}",
        "Decimal arithmetic": f"select round(paid * 1.19, 2) from {visits}",
        "Cleaning steps": f"select trim(email), lower(country), last(seconds ignore nulls) over (rows unbounded preceding) from {visits}",
    }[job]
    library.sql(f"copy ({query}) to '{output}'")


def polars():
    from decimal import Decimal

    col = library.col

    def flat(orders):
        rows = orders.select("id", col("customer").struct.field("city"), "items").explode("items", empty_as_null=True)
        return rows.select("id", "city", col("items").struct.field("sku", "qty", "price"))

    orders = library.scan_ndjson("orders.jsonl")
    visits = library.scan_parquet("visits.parquet")
    accounts = library.scan_csv("accounts.csv")
    customer = library.Struct(dict.fromkeys(["name", "city"], library.String))
    rows = {
        "Flatten JSON Lines": lambda: flat(orders),
        "Flatten and aggregate": lambda: flat(orders).group_by("city", "sku").agg(col("qty").sum()),
        # Only a struct can be encoded, so the array keeps its name around it.
        "Stringify an array": lambda: orders.select("id", library.struct("items").struct.json_encode()),
        "Flatten a JSON array": lambda: flat(library.read_json("orders.json").lazy()),
        "Flatten one document": lambda: flat(library.read_json("reply.json").lazy().select(col("data").explode()).unnest("data")),
        "Parse a JSON column": lambda: library.scan_csv("customers.csv").with_columns(col("customer").str.json_decode(customer)).unnest("customer"),
        "CSV to Parquet": lambda: library.scan_csv("visits.csv"),
        "Parquet to CSV": lambda: visits,
        "Parquet to JSON Lines": lambda: visits,
        "Filter": lambda: visits.filter(col("id") >= 100_000, col("id") < 150_000, col("device") == "phone"),
        "Few groups, from CSV": lambda: library.scan_csv("visits.csv").group_by("country").agg(col("seconds").sum()),
        "Many groups": lambda: visits.group_by("email").agg(col("paid").sum(), col("seen").max()),
        "Count distinct": lambda: visits.group_by("country").agg(col("email").n_unique()),
        "Join": lambda: visits.join(accounts, on="email").select("id", "plan"),
        "Anti join": lambda: visits.join(accounts, on="email", how="anti").select("id", "paid"),
        "Sort": lambda: visits.sort("email", "paid", descending=[False, True]),
        "Rank": lambda: visits.select("id", col("paid").rank("min")),
        "Running total": lambda: visits.select("id", col("paid").cum_sum().over("email", order_by="id")),
        "Pivot": lambda: visits.pivot("device", on_columns=["desktop", "phone", "tablet"], index="email", values="paid", aggregate_function="sum"),
        "Text functions": lambda: visits.select(col("email").str.to_uppercase(), col("country") + ": " + col("device")),
        "Regular expression": lambda: visits.select(col("email").str.extract("@([a-z0-9]+)")),
        "Dates": lambda: visits.select(a=col("seen").dt.strftime("%d/%m/%Y"), b=col("seen").dt.month()),
        "Decimal arithmetic": lambda: visits.select((col("paid") * Decimal("1.19")).round(2)),
        "Cleaning steps": lambda: visits.select(col("email").str.strip_chars(), col("country").str.to_lowercase(), col("seconds").forward_fill()),
    }[job]()
    if output.endswith(".parquet"):
        rows.sink_parquet(output, compression="snappy")
    elif output.endswith(".jsonl"):
        rows.sink_ndjson(output)
    else:
        rows.sink_csv(output)


start = time.perf_counter()
globals()[peer]()
print(time.perf_counter() - start)
