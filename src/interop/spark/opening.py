call = argparse.ArgumentParser(description=__doc__)
call.add_argument("--param", action="append", default=[], metavar="NAME=VALUE", help="one of: " + ", ".join(parameters))
call.add_argument("--folder", default=folder, help="where relative paths start")
arguments = call.parse_args()
folder = arguments.folder
for name, _, given in (argument.partition("=") for argument in arguments.param):
    if name not in parameters:
        call.error(f"the flow has no parameter {name}")
    if name in built_in and given != parameters[name]:
        call.error(f"{name} decides the flow's columns or patterns; export it again with --param {name}={given}")
    parameters[name] = given

spark = SparkSession.builder.getOrCreate()
if int(spark.version.split(".")[0]) < 4 or not hasattr(spark, "_jsc"):
    sys.exit("this script needs Spark 4 or later, in a classic session and not through Spark Connect")
for setting, chosen in {
    "analyzer.allowSubqueryExpressionsInLambdasOrHigherOrderFunctions": "true",
    "ansi.enabled": "true",
    "caseSensitive": "true",
    "csv.parser.columnPruning.enabled": "false",
    "decimalOperations.allowPrecisionLoss": "false",
    "legacy.javaCharsets": "true",
    "legacy.timeParserPolicy": "CORRECTED",
    "parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "session.timeZone": "UTC",
    "variant.allowDuplicateKeys": "true",
}.items():
    spark.conf.set("spark.sql." + setting, chosen)
started = F.timestamp_millis(F.lit(time.time_ns() // 1_000_000))
