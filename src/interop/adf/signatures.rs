//! The calls that ADF takes, by Microsoft's reference of data flow expressions. A function of Flowmill's that is not
//! listed here is refused, so a new one cannot reach a script unseen.

use std::sync::LazyLock;

use regex::Regex;

use crate::diagnostics::{Error, Result, messages};
use crate::expr::functions;
use crate::expr::syntax::{Ast, AstKind};
use crate::value::Type;

/// The functions, grouped by the maximum number of their arguments.
const MAX_ARGUMENTS: [(usize, &str); 7] = [
    (
        0,
        "assertErrorMessages cumeDist currentTimestamp denseRank false nextSequence null output outputs partitionId \
         rank rowNumber true uuid",
    ),
    (
        1,
        "abs acos ascii asin atan avg byPosition cbrt ceil char collect collectUnique columns cos cosh countAll \
         currentDate currentUTC dayOfMonth dayOfWeek dayOfYear days degrees distinct expr factorial floor hasError hex \
         hours initCap isBoolean isDelete isError isIgnore isInsert isMatch isNan isNull isUpdate isUpsert keys kurtosis \
         lastDayOfMonth length log10 lower max mean milliseconds min minutes month negate normalize not nTile \
         originColumns radians random reverse seconds sin sinh size skewness soundex sqrt stddev stddevPopulation \
         stddevSample sum sumDistinct tan tanh toBinary toBitSet toBoolean unfold unhex upper values \
         variance variancePopulation varianceSample weekOfYear weeks year",
    ),
    (
        2,
        "add addDays and approxDistinctCount at atan2 avgIf bitwiseAnd bitwiseOr bitwiseXor byItem byName byNames \
         byOrigin byOrigins byPath columnNames compare contains countIf covariancePopulation covarianceSample decode \
         divide dropLeft dropRight encode endsWith equals equalsIgnoreCase escape except filter find first fromBase64 \
         fromUTC greater greaterOrEqual hasColumn hasPath hour in instr intersect isBitSet isByte isDate isDecimal \
         isDouble isFloat isInteger isLong isShort jaroWinkler keyValues kurtosisIf last left lesser lesserOrEqual \
         levenshtein like log ltrim map mapAssociation mapIndex mapLoop maxIf meanIf millisecond minIf minus minute mod \
         multiply notEquals or pMod power reassociate regexMatch regexSplit right rlike rtrim second setBitSet \
         skewnessIf sort split startsWith stddevIf stddevPopulationIf stddevSampleIf subDays subMonths sumDistinctIf \
         sumIf toBase64 toUTC trim typeMatch unescape union varianceIf variancePopulationIf varianceSampleIf xor",
    ),
    (
        3,
        "addMonths between covariancePopulationIf covarianceSampleIf iif isTimestamp lag lead locate lpad mapIf \
         regexExtract regexReplace replace round rpad slice substring substringIndex toByte toDate toDouble toFloat \
         toInteger toLong topN toShort toString toTimestamp translate",
    ),
    (4, "monthsBetween reduce"),
    (5, "toDecimal"),
    (
        usize::MAX,
        "array associate blake2b blake2bBinary case coalesce concat concatWS count countAllDistinct countDistinct crc32 \
         flatten greatest iifNull isDistinct least lookup md5 mlookup sha1 sha2",
    ),
];

const DATE_PARTS: [&str; 6] = ["year", "month", "dayOfMonth", "dayOfWeek", "dayOfYear", "weekOfYear"];
/// The functions that take only text in ADF. Flowmill's also accept a number, by its text.
const TEXT_ONLY: [&str; 9] =
    ["toBoolean", "isBoolean", "isByte", "isShort", "isInteger", "isLong", "isFloat", "isDouble", "isDecimal"];

/// How a call must be changed for ADF.
pub enum CallRewrite {
    Unchanged,
    /// Its arguments go inside a call of this function.
    Wrapped(&'static str),
    /// It gets this name, and this text after its one argument.
    Renamed(&'static str, &'static str),
}

/// Decides how a call is exported, or says what ADF lacks. `first` is the type of the first argument, if that is known.
pub fn rewrite(written: &str, args: &[Ast], first: Option<Type>) -> Result<CallRewrite> {
    // A function that Flowmill does not know is from one of the factory's own libraries.
    let Ok(function) = functions::find(written) else { return Ok(CallRewrite::Unchanged) };
    let name = function.name;
    match (name, args, first.unwrap_or(Type::Null)) {
        // The aggregates do the same in a window that ends with the current row.
        ("fillDown", [_], _) => return Ok(CallRewrite::Renamed("last", ", true()")),
        ("runningSum", [_], _) => return Ok(CallRewrite::Renamed("sum", "")),
        (_, [_, _], _) if DATE_PARTS.contains(&name) => {
            return Err(Error::invalid(format!("ADF takes no time zone in {name}"))
                .with_hint("Move the time with fromUTC first"));
        }
        (_, [_], ty) if TEXT_ONLY.contains(&name) && ty.is_number() => return Ok(CallRewrite::Wrapped("toString")),
        ("toString", [_], ty) if ty.is_nested() => {
            return Err(
                Error::invalid(format!("ADF has no toString of a {}", ty.brief())).with_hint("Use a stringify node")
            );
        }
        ("toString", [_], Type::Timestamp) => {
            return Err(Error::invalid("ADF writes a timestamp in another form").with_hint("Give toString a pattern"));
        }
        ("toTimestamp" | "isTimestamp", [text], Type::String) if !is_in_default_pattern(text) => {
            return Err(Error::invalid("ADF reads only a date, a space and a time without a pattern")
                .with_hint(format!("Give {name} one")));
        }
        _ => {}
    }
    match MAX_ARGUMENTS.iter().find(|(_, names)| names.split_whitespace().any(|listed| listed == name)) {
        Some((max, _)) if args.len() <= *max => Ok(CallRewrite::Unchanged),
        Some((max, _)) => {
            Err(Error::invalid(format!("ADF takes at most {} in {name}", messages::counted(*max as u64, "argument"))))
        }
        None => Err(Error::invalid(format!("ADF has no function {name}"))),
    }
}

fn is_in_default_pattern(value: &Ast) -> bool {
    static PATTERN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^\d{4}-\d\d?-\d\d? \d\d:\d\d:\d\d(\.\d+)?$").expect("the pattern is valid"));
    matches!(&value.kind, AstKind::Text(text) if PATTERN.is_match(text))
}

/// Which argument of a function names a stream.
pub fn stream_argument(name: &str) -> Option<usize> {
    match functions::find(name).ok()?.name {
        "columns" | "columnNames" | "originColumns" => Some(0),
        "byName" | "byNames" | "byOrigin" | "byOrigins" | "byPath" | "hasColumn" | "hasPath" => Some(1),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::{functions, rewrite};

    #[test]
    fn only_flowmills_own_functions_are_not_listed() {
        let unlisted = functions::all().iter().map(|it| it.name).filter(|name| rewrite(name, &[], None).is_err());
        let own =
            ["equalsNullSafe", "toJson", "toDelimited", "addMilliseconds", "concatArrays", "fillDown", "runningSum"];
        assert_eq!(unlisted.collect::<Vec<_>>(), own);
    }
}
