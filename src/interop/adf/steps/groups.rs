//! The steps that look across rows: aggregate, window, rank, pivot and unpivot.

use super::columns::{new_column, read_new_column};
use super::rows::{read_order, write_order};
use super::{Step, step};
use crate::diagnostics::Result;
use crate::expr::RankingFunction;
use crate::expr::syntax::{Line, parser};
use crate::interop::adf::arguments::{flag, list, names, text, whole};
use crate::interop::adf::export::Exporter;
use crate::interop::adf::import::Importer;
use crate::interop::adf::mapping;
use crate::interop::adf::script::{call, quoted};
use crate::plan::{self, WindowFunction};
use crate::value::quote_name;

pub const STEPS: &[Step] = &[
    step("aggregate", "aggregate", read_aggregate, write_aggregate),
    step("window", "window", read_window, write_window),
    step("rank", "rank", read_rank, write_rank),
    step("pivot", "pivot", read_pivot, write_pivot),
    step("unpivot", "unpivot", read_unpivot, write_unpivot),
];

fn keys(writing: &Exporter, clause: &str, key: &str) -> Result<Vec<String>> {
    let lines =
        writing.on_input(0).lines(&mapping::with_own_names(&writing.lines(key))).map_err(|it| it.in_setting(key))?;
    Ok(if lines.is_empty() { vec![] } else { vec![call(clause, &lines)] })
}

fn read_aggregate(reading: &mut Importer) -> Option<()> {
    let (keys, columns) = (reading.arguments.take_clause("groupBy"), reading.arguments.take_lines());
    reading.set("group_by", keys);
    reading.set("columns", columns);
    Some(())
}

fn write_aggregate(writing: &mut Exporter) -> Result<()> {
    let (keys, columns) = (keys(writing, "groupBy", "group_by")?, writing.spelled("columns")?);
    let Some(given) = writing.columns().filter(|_| columns.is_empty()) else {
        return writing.main("aggregate", [keys, columns].concat());
    };
    // ADF wants at least one aggregate.
    writing.main("aggregate", [keys, vec![format!("{} = count()", given.unused_name("rows"))]].concat())?;
    writing.helper("select", mapping::plain(&given.names().map(|name| quote_name(name).into()).collect::<Vec<_>>()));
    Ok(())
}

fn read_window(reading: &mut Importer) -> Option<()> {
    let keys = reading.arguments.take_clause("over");
    reading.set("over", keys);
    read_order(reading);
    let [from, to] = ["startRowOffset", "endRowOffset"].map(|option| reading.arguments.take(option, whole));
    let columns = reading.arguments.take_lines();
    reading.set("columns", columns);
    reading.set("frame", from.or(to).map(|_| "rows"));
    reading.set("from", from);
    reading.set("to", to);
    Some(())
}

/// A window there has one frame for all its columns, and fillDown and runningSum need it to end with the current row.
fn row_offsets(writing: &Exporter) -> Result<[Option<i64>; 2]> {
    const UP_TO_ROW: [Option<i64>; 2] = [None, Some(0)];
    let given = ["from", "to"].map(|key| writing.integer(key));
    let columns =
        writing.step(|step| if let plan::Operator::Window(window) = step { Some(&window.columns[..]) } else { None });
    let columns = columns.unwrap_or_default();
    if !columns.iter().any(|column| matches!(column.what, WindowFunction::Partition(RankingFunction::Running(_)))) {
        return Ok(given);
    }
    let uses_frame = columns.iter().any(|column| matches!(column.what, WindowFunction::Frame(_)));
    writing.refuse(
        "columns",
        uses_frame && given != UP_TO_ROW,
        "have two frames in one window. Put fillDown and runningSum in a window of their own",
    )?;
    Ok(UP_TO_ROW)
}

fn write_window(writing: &mut Exporter) -> Result<()> {
    let order = write_order(writing, 0)?;
    writing.refuse("frame", writing.text("frame") == Some("values"), "be given a range of values in a script")?;
    let [from, to] = row_offsets(writing)?;
    let is_unbounded = writing.text("frame") == Some("rows") && from.or(to).is_none() && !order.is_empty();
    writing.refuse("frame", is_unbounded, "look at all rows of an ordered window. Take the order away")?;
    let offsets = [("startRowOffset", from), ("endRowOffset", to)]
        .map(|(option, offset)| Some(format!("{option}: {}L", offset?)));
    let offsets = offsets.into_iter().flatten().collect();
    writing.main("window", [keys(writing, "over", "over")?, order, offsets, writing.spelled("columns")?].concat())
}

fn read_rank(reading: &mut Importer) -> Option<()> {
    read_order(reading);
    reading.flag("dense", "dense");
    reading.flag("caseInsensitive", "ignore_case");
    read_new_column(reading)
}

fn write_rank(writing: &mut Exporter) -> Result<()> {
    let flags =
        [("caseInsensitive", "ignore_case"), ("dense", "dense")].into_iter().filter(|(_, key)| writing.is_on(key));
    let flags = flags.map(|(option, _)| format!("{option}: true")).collect();
    writing.main("rank", [write_order(writing, 0)?, vec![new_column(writing)], flags].concat())
}

fn read_pivot(reading: &mut Importer) -> Option<()> {
    let mut by = reading.arguments.take_clause("pivotBy").unwrap_or_default().into_iter();
    let plain = |value: &String| {
        text(value).or_else(|| Some(whole(value)?.to_string())).or_else(|| Some(flag(value)?.to_string()))
    };
    reading.set("key", by.next());
    reading.set("values", by.next().map_or(Some(vec![]), |values| list(&values)?.iter().map(plain).collect())?);
    by.next().is_none().then_some(())?;
    read_aggregate(reading)?;
    let (naming, is_lateral) = (reading.arguments.take("columnNaming", text), reading.arguments.take("lateral", flag));
    reading.set("naming", naming.unwrap_or_else(|| "$N$V".into()));
    reading.set("column_order", (is_lateral != Some(true)).then_some("aggregate"));
    Some(())
}

fn write_pivot(writing: &mut Exporter) -> Result<()> {
    writing.refuse("null_column", writing.text("null_column").is_some(), "be given a column for null in a script")?;
    let values = writing.lines("values");
    let mut by = vec![writing.expression("key")?];
    if !values.is_empty() {
        by.push(format!("[{}]", values.iter().map(|value| quoted(value)).collect::<Vec<_>>().join(", ")));
    }
    let columns = writing.spelled("columns")?;
    let naming = writing.text("naming").unwrap_or(if columns.len() == 1 { "$V" } else { "$V_$N" });
    let options = vec![
        format!("columnNaming: {}", quoted(naming)),
        format!("lateral: {}", writing.text("column_order") == Some("value")),
    ];
    writing
        .main("pivot", [keys(writing, "groupBy", "group_by")?, vec![call("pivotBy", &by)], columns, options].concat())
}

fn read_unpivot(reading: &mut Importer) -> Option<()> {
    let [name, value] = <[String; 2]>::try_from(reading.arguments.take_clause("output")?).ok()?;
    let ((name, _), (value, ty)) = (parser::declaration(&name).ok()?, parser::declaration(&value).ok()?);
    let (kept, turned) = (reading.arguments.take_clause("ungroupBy"), reading.arguments.take("pivotValues", names));
    reading.set("keep", kept);
    reading.set("name_column", name);
    reading.set("value_column", value);
    reading.set("value_type", ty.to_string());
    reading.set("columns", turned);
    reading.flag("ignoreNullPivots", "drop_nulls");
    Some(())
}

fn write_unpivot(writing: &mut Exporter) -> Result<()> {
    let (kept, turned) = (writing.lines("keep"), writing.lines("columns"));
    let (spelling, count) = (writing.on_input(0), kept.len());
    let is_computed = |line: &&str| parser::path(line).map_or(true, |path| path.names.len() > 1);
    // Only a select can choose and rename the columns beforehand.
    let names: Vec<String> = if !turned.is_empty() || kept.iter().any(is_computed) {
        writing.refuse("keep", turned.is_empty(), "compute a column here. Use a derive")?;
        let lines = mapping::with_own_names(&[kept, turned].concat());
        let renames = mapping::renames(writing, &lines, &spelling, spelling.names())?;
        writing.helper("select", mapping::plain(&renames));
        let name = |line: &String| {
            if let Ok(Line::Column { name, .. }) = parser::line(line) { quote_name(&name).into() } else { line.clone() }
        };
        lines[..count].iter().map(name).collect()
    } else {
        spelling.lines(&kept)?
    };
    let found = writing.columns().and_then(|columns| Some(super::source::filled(columns.iter().last()?.1).to_string()));
    let ty = writing.text("value_type").map(str::to_owned).or(found).unwrap_or_else(|| "string".into());
    let wanted =
        [("name_column", "name"), ("value_column", "value")].map(|(key, usual)| writing.text(key).unwrap_or(usual));
    // A name that a kept column has already gets a number.
    let given: Vec<&str> = writing.columns().into_iter().flat_map(|columns| columns.names()).collect();
    let [name, value] = given.last_chunk().copied().unwrap_or(wanted).map(quote_name);
    let arguments = vec![
        format!("output({name} as string, {value} as {ty})"),
        call("ungroupBy", &names),
        format!("ignoreNullPivots: {}", writing.is_on("drop_nulls")),
        "lateral: false".into(),
    ];
    writing.main("unpivot", arguments)
}
