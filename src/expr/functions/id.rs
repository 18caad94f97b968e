//! The ids of the functions, so that the compiler checks every function that Rust code names.

macro_rules! function_ids {
    ($($id:ident = $name:literal,)*) => {
        /// The id of a function. Each has one entry in the registry.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Func {
            $($id,)*
        }

        impl Func {
            /// The name of the function in expressions and messages.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$id => $name,)*
                }
            }

            #[cfg(test)]
            pub(super) const ALL: &[Self] = &[$(Self::$id,)*];
        }
    };
}

function_ids! {
    // Arithmetic
    Add = "add", Minus = "minus", Multiply = "multiply", Divide = "divide", Mod = "mod", PMod = "pMod",
    Negate = "negate", Abs = "abs", Round = "round", Ceil = "ceil", Floor = "floor", Power = "power", Sqrt = "sqrt",
    Log = "log", Log10 = "log10", Sin = "sin", Cos = "cos", Tan = "tan", Asin = "asin", Acos = "acos", Atan = "atan",
    Sinh = "sinh", Cosh = "cosh", Tanh = "tanh", Cbrt = "cbrt", Degrees = "degrees", Radians = "radians",
    Atan2 = "atan2", Factorial = "factorial", IsNan = "isNan", BitwiseAnd = "bitwiseAnd", BitwiseOr = "bitwiseOr",
    BitwiseXor = "bitwiseXor",
    // Logic and comparison
    True = "true", False = "false", Null = "null", And = "and", Or = "or", Xor = "xor", Not = "not", Equals = "equals",
    NotEquals = "notEquals", EqualsNullSafe = "equalsNullSafe", Lesser = "lesser", LesserOrEqual = "lesserOrEqual",
    Greater = "greater", GreaterOrEqual = "greaterOrEqual", EqualsIgnoreCase = "equalsIgnoreCase", Between = "between",
    Compare = "compare", IsNull = "isNull", Iif = "iif", Case = "case", Coalesce = "coalesce", IifNull = "iifNull",
    Greatest = "greatest", Least = "least",
    // Text
    Concat = "concat", ConcatWS = "concatWS", Upper = "upper", Lower = "lower", InitCap = "initCap", Trim = "trim",
    Ltrim = "ltrim", Rtrim = "rtrim", Left = "left", Right = "right", DropLeft = "dropLeft", DropRight = "dropRight",
    Substring = "substring", Replace = "replace", Reverse = "reverse", Lpad = "lpad", Rpad = "rpad", Length = "length",
    Locate = "locate", Instr = "instr", StartsWith = "startsWith", EndsWith = "endsWith",
    SubstringIndex = "substringIndex", Translate = "translate", Normalize = "normalize", Soundex = "soundex",
    Levenshtein = "levenshtein", JaroWinkler = "jaroWinkler", Split = "split",
    // Patterns
    Like = "like", RegexMatch = "regexMatch", Rlike = "rlike", RegexExtract = "regexExtract",
    RegexReplace = "regexReplace", RegexSplit = "regexSplit",
    // Conversion
    ToString = "toString", ToJson = "toJson", ToDelimited = "toDelimited", ToLong = "toLong", ToInteger = "toInteger",
    ToShort = "toShort", ToByte = "toByte", ToDouble = "toDouble", ToFloat = "toFloat", ToDecimal = "toDecimal",
    ToBoolean = "toBoolean", ToDate = "toDate", ToTimestamp = "toTimestamp", IsLong = "isLong", IsInteger = "isInteger",
    IsShort = "isShort", IsByte = "isByte", IsDouble = "isDouble", IsFloat = "isFloat", IsDecimal = "isDecimal",
    IsBoolean = "isBoolean", IsDate = "isDate", IsTimestamp = "isTimestamp",
    // Bytes and encodings
    Encode = "encode", Decode = "decode", ToBase64 = "toBase64", FromBase64 = "fromBase64", ToBinary = "toBinary",
    Hex = "hex", Unhex = "unhex", Ascii = "ascii", Char = "char", Escape = "escape", Unescape = "unescape",
    ToBitSet = "toBitSet", SetBitSet = "setBitSet", IsBitSet = "isBitSet",
    // Hashes and generated values
    Md5 = "md5", Sha1 = "sha1", Sha2 = "sha2", Blake2b = "blake2b", Blake2bBinary = "blake2bBinary", Crc32 = "crc32",
    Uuid = "uuid", Random = "random", NextSequence = "nextSequence", PartitionId = "partitionId",
    // Dates and times
    Year = "year", Month = "month", DayOfMonth = "dayOfMonth", DayOfWeek = "dayOfWeek", DayOfYear = "dayOfYear",
    WeekOfYear = "weekOfYear", Hour = "hour", Minute = "minute", Second = "second", Millisecond = "millisecond",
    LastDayOfMonth = "lastDayOfMonth", AddDays = "addDays", SubDays = "subDays", AddMonths = "addMonths",
    SubMonths = "subMonths", AddMilliseconds = "addMilliseconds", MonthsBetween = "monthsBetween", FromUTC = "fromUTC",
    ToUTC = "toUTC", CurrentTimestamp = "currentTimestamp", CurrentUTC = "currentUTC", CurrentDate = "currentDate",
    Weeks = "weeks", Days = "days", Hours = "hours", Minutes = "minutes", Seconds = "seconds",
    Milliseconds = "milliseconds",
    // Arrays
    Array = "array", At = "at", Size = "size", In = "in", Slice = "slice", ConcatArrays = "concatArrays",
    Distinct = "distinct", Union = "union", Intersect = "intersect", Except = "except", Flatten = "flatten",
    Unfold = "unfold",
    // Maps
    Associate = "associate", KeyValues = "keyValues", Keys = "keys", Values = "values",
    // For each element
    Map = "map", MapIndex = "mapIndex", MapIf = "mapIf", MapLoop = "mapLoop", Filter = "filter", Find = "find",
    Contains = "contains", Sort = "sort", Reduce = "reduce", MapAssociation = "mapAssociation",
    Reassociate = "reassociate",
    // Columns by name
    ByName = "byName", ByNames = "byNames", ByOrigin = "byOrigin", ByOrigins = "byOrigins", ByPath = "byPath",
    ByPosition = "byPosition", ByItem = "byItem", HasColumn = "hasColumn", HasPath = "hasPath", Columns = "columns",
    OriginColumns = "originColumns", ColumnNames = "columnNames", Expr = "expr", TypeMatch = "typeMatch",
    // Marks on rows
    IsInsert = "isInsert", IsUpdate = "isUpdate", IsUpsert = "isUpsert", IsDelete = "isDelete", IsIgnore = "isIgnore",
    IsMatch = "isMatch", IsError = "isError", HasError = "hasError", AssertErrorMessages = "assertErrorMessages",
    // Caches
    Lookup = "lookup", Mlookup = "mlookup", Output = "output", Outputs = "outputs",
    // Aggregates
    Count = "count", CountAll = "countAll", CountDistinct = "countDistinct", CountAllDistinct = "countAllDistinct",
    ApproxDistinctCount = "approxDistinctCount", IsDistinct = "isDistinct", CountIf = "countIf", Sum = "sum",
    SumIf = "sumIf", SumDistinct = "sumDistinct", SumDistinctIf = "sumDistinctIf", Avg = "avg", AvgIf = "avgIf",
    Mean = "mean", MeanIf = "meanIf", Min = "min", MinIf = "minIf", Max = "max", MaxIf = "maxIf", First = "first",
    Last = "last", Collect = "collect", CollectUnique = "collectUnique", TopN = "topN",
    // Statistics
    Variance = "variance", VarianceIf = "varianceIf", VarianceSample = "varianceSample",
    VarianceSampleIf = "varianceSampleIf", VariancePopulation = "variancePopulation",
    VariancePopulationIf = "variancePopulationIf", Stddev = "stddev", StddevIf = "stddevIf",
    StddevSample = "stddevSample", StddevSampleIf = "stddevSampleIf", StddevPopulation = "stddevPopulation",
    StddevPopulationIf = "stddevPopulationIf", Skewness = "skewness", SkewnessIf = "skewnessIf", Kurtosis = "kurtosis",
    KurtosisIf = "kurtosisIf", CovariancePopulation = "covariancePopulation",
    CovariancePopulationIf = "covariancePopulationIf", CovarianceSample = "covarianceSample",
    CovarianceSampleIf = "covarianceSampleIf",
    // Windows
    RowNumber = "rowNumber", Rank = "rank", DenseRank = "denseRank", CumeDist = "cumeDist", NTile = "nTile",
    Lag = "lag", Lead = "lead", FillDown = "fillDown", RunningSum = "runningSum",
    // Internal functions, which an expression cannot name
    Cast = "a cast", CountedCast = "a cast", NearestDouble = "a rounding", Stop = "a stop",
}

impl std::fmt::Display for Func {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(self.name())
    }
}
