//! The plan's steps as calls on a DataFrame.
//!
//! Spark keeps no order, so where a result depends on one, the rows carry their place in the column `ORDER`.

use super::decoding;
use super::expressions::{Lowering, at_path, follows_order};
use super::python::{self, aliased, flag, listed, text};
use crate::diagnostics::Result;
use crate::expr::{Expr, ExprKind, HiddenColumn, RankingFunction};
use crate::plan::{
    Aggregate, Join, JoinType, MatchMode, Operator, PivotColumns, Relation, SortKey, Unnest, Window, WindowFrame,
    WindowFunction,
};
use crate::value::{Fields, Projection, Type};

const PLACE: &str = "col(\"_flowmill_place\")";
const RIGHT_ORDER: &str = "\"_flowmill_right_order\"";

/// One relation to lower.
pub struct RelationEmitter<'a> {
    pub lowering: &'a Lowering,
    pub relation: &'a Relation,
    pub need: &'a Projection,
    pub inputs: Vec<Input<'a>>,
    /// Whether its rows are to carry their order.
    pub in_order: bool,
    /// The columns that its DataFrame has, which start as its first input's.
    pub present: Vec<String>,
}

pub struct Input<'a> {
    pub relation: &'a Relation,
    pub variable: String,
    pub present: &'a [String],
    pub in_order: bool,
}

/// Whether a step needs the order of an input, given whether its own is needed.
pub fn needs_order(step: &Operator, place: usize, is_needed: bool) -> bool {
    match step {
        Operator::RowNumber(_) | Operator::Limit(_) => true,
        Operator::BuildCaches(_) if place > 0 => true,
        Operator::Aggregate(step) if step.keys.is_empty() => step.measures.iter().any(|it| follows_order(it.reduction)),
        Operator::Aggregate(step) => is_needed || step.measures.iter().any(|it| follows_order(it.reduction)),
        Operator::Window(window) => is_needed || breaks_ties(window),
        Operator::Join(join) if place == 0 => is_needed || join.partners != MatchMode::All && join.condition.is_some(),
        Operator::Join(join) => join.partners == MatchMode::First || is_needed && join.partners == MatchMode::All,
        _ => is_needed,
    }
}

fn breaks_ties(window: &Window) -> bool {
    window.columns.iter().any(|column| match column.what {
        WindowFunction::Frame(reduction) => follows_order(reduction) || matches!(window.frame, WindowFrame::Rows(..)),
        WindowFunction::Partition(placing) => {
            !matches!(placing, RankingFunction::Rank | RankingFunction::DenseRank | RankingFunction::CumeDist)
        }
    })
}

/// A value in the direction of a sort key.
fn sorted_by(value: &str, key: &SortKey) -> String {
    let direction = if key.descending { "desc" } else { "asc" };
    let nulls = if key.nulls_first { "first" } else { "last" };
    format!("{value}.{direction}_nulls_{nulls}()")
}

fn with_columns(columns: &[(String, String)]) -> String {
    match columns {
        [(name, value)] => listed(".withColumn(", &[python::name(name), value.clone()], ")"),
        _ => listed(
            ".withColumns({",
            &columns.iter().map(|(name, value)| format!("{}: {value}", python::name(name))).collect::<Vec<_>>(),
            "})",
        ),
    }
}

impl RelationEmitter<'_> {
    pub fn calls(&mut self) -> Result<Vec<String>> {
        Ok(match &self.relation.operator {
            Operator::Scan(_) | Operator::Count(_) | Operator::BuildCaches(_) => vec![],
            Operator::Project(columns) => self.project(columns)?,
            Operator::Filter(condition) => vec![format!(".filter({})", self.lowering.column(condition)?)],
            Operator::Unnest(unroll) => vec![self.unroll(unroll)],
            Operator::Parse(parse) => {
                let read = |(name, of, layout): &(String, _, _)| {
                    Ok((name.clone(), decoding::parsed(&self.lowering.column(of)?, &parse.parser, layout)?))
                };
                vec![self.adding(parse.columns.iter().map(read).collect::<Result<_>>()?)]
            }
            Operator::RowNumber(name) => {
                self.has(name);
                vec![format!(".transform(numbered, {})", python::name(name))]
            }
            // Spark's own `limit` takes any rows, and not the first.
            Operator::Limit(count) => {
                let name = HiddenColumn::ROW_NUMBER.name();
                self.has(&name);
                let count = self.lowering.column(&Expr::long(*count as i64))?;
                vec![
                    format!(".transform(numbered, {})", python::name(&name)),
                    format!(".filter(({} <= {count}))", python::column(&name)),
                ]
            }
            Operator::Aggregate(aggregate) => self.aggregate(aggregate)?,
            Operator::Sort(_) if !self.in_order => vec![],
            Operator::Sort(keys) => vec![listed(
                ".transform(",
                &[vec!["ordered".into()], self.sort_keys(keys)?, vec!["ORDER".into()]].concat(),
                ")",
            )],
            Operator::Join(join) => self.join(join)?,
            Operator::Union => self.union(),
            Operator::Window(window) => self.window(window)?,
            Operator::PivotColumns(spread) => vec![self.spread(spread)],
        })
    }

    fn has(&mut self, column: &str) {
        if !self.present.iter().any(|name| name == column) {
            self.present.push(column.to_owned());
        }
    }

    fn adding(&mut self, columns: Vec<(String, String)>) -> String {
        columns.iter().for_each(|(name, _)| self.has(name));
        with_columns(&columns)
    }

    fn order(&self) -> Option<String> {
        self.in_order.then(|| "ORDER".into())
    }

    fn project(&mut self, columns: &[(String, Expr)]) -> Result<Vec<String>> {
        let needed = columns.iter().filter(|(name, _)| self.need.field(name).is_some());
        let is_kept = |name: &String, value: &Expr| matches!(&value.kind, ExprKind::Column(own) if own == name && self.present.contains(name));
        let changed = needed.clone().filter(|(name, value)| !is_kept(name, value));
        let changed: Vec<_> =
            changed.map(|(name, value)| Ok((name.clone(), self.lowering.column(value)?))).collect::<Result<_>>()?;
        let names: Vec<String> = needed.map(|(name, _)| name.clone()).collect();
        let only_adds = self.present.iter().all(|name| names.contains(name));
        let value = |name: &String| {
            changed
                .iter()
                .find(|(own, _)| own == name)
                .map_or_else(|| python::column(name), |(_, value)| aliased(value, name))
        };
        let call = match only_adds {
            true => (!changed.is_empty()).then(|| with_columns(&changed)),
            false => Some(listed(".select(", &names.iter().map(value).chain(self.order()).collect::<Vec<_>>(), ")")),
        };
        self.present = names;
        Ok(call.into_iter().collect())
    }

    fn unroll(&mut self, unroll: &Unnest) -> String {
        let input = self.inputs[0].relation;
        let all: Fields =
            input.columns.iter().chain(input.hidden.iter()).map(|(name, ty)| (name.to_owned(), ty.clone())).collect();
        let array = |path: &[String]| {
            let of = at_path(path);
            match all.type_at(path) {
                Type::Array(_) => of,
                Type::Map(_) => format!("F.map_entries({of})"),
                _ => format!("known({of}, F.array({of}))"),
            }
        };
        let paths: Vec<_> = unroll.paths.iter().filter(|path| all.type_at(path) != Type::Null).collect();
        unroll.position.iter().for_each(|name| self.has(name));
        match &paths[..] {
            [] => {
                let position =
                    unroll.position.iter().map(|name| with_columns(&[(name.clone(), "null(\"long\")".into())]));
                position.chain((!unroll.keeps_empty).then(|| ".limit(0)".into())).collect()
            }
            [only] if only.len() == 1 && unroll.position.is_none() && !self.inputs[0].in_order => with_columns(&[(
                only[0].clone(),
                format!("F.explode{}({})", if unroll.keeps_empty { "_outer" } else { "" }, array(only)),
            )]),
            _ => {
                let arrays = paths.iter().map(|path| {
                    format!(
                        "({},): {}",
                        path.iter().map(|it| python::name(it)).collect::<Vec<_>>().join(", "),
                        array(path)
                    )
                });
                let arrays = listed("{", &arrays.collect::<Vec<_>>(), "}");
                let position = unroll.position.iter().map(|name| format!("position={}", python::name(name)));
                let arguments = ["unroll".into(), arrays, format!("keep_empty={}", flag(unroll.keeps_empty))]
                    .into_iter()
                    .chain(position);
                listed(".transform(", &arguments.collect::<Vec<_>>(), ")")
            }
        }
    }

    fn aggregate(&mut self, step: &Aggregate) -> Result<Vec<String>> {
        let keys: Vec<String> = step
            .keys
            .iter()
            .map(|(name, key)| Ok(aliased(&self.lowering.column(key)?, name)))
            .collect::<Result<_>>()?;
        let measures = step.measures.iter().map(|it| {
            Ok(aliased(&self.lowering.reduction(it.reduction, it.of.as_ref(), &it.ty, "col(ORDER)", None)?, &it.name))
        });
        let mut measures: Vec<String> = measures.collect::<Result<_>>()?;
        measures.extend(
            self.in_order.then(|| format!("{}.alias(ORDER)", if keys.is_empty() { "long(0)" } else { "F.min(ORDER)" })),
        );
        self.present =
            step.keys.iter().map(|(name, _)| name).chain(step.measures.iter().map(|it| &it.name)).cloned().collect();
        Ok(match measures.is_empty() {
            true => vec![listed(".select(", &keys, ")"), ".distinct()".into()],
            false => vec![listed(".groupBy(", &keys, ")"), listed(".agg(", &measures, ")")],
        })
    }

    fn sort_keys(&self, keys: &[SortKey]) -> Result<Vec<String>> {
        keys.iter().map(|key| Ok(sorted_by(&self.lowering.column(&key.value)?, key))).collect()
    }

    fn join(&mut self, join: &Join) -> Result<Vec<String>> {
        let (right, both) = (&self.inputs[1], join.joined_projection(self.need));
        let taken =
            join.right_columns.iter().filter(|(name, own)| both.field(name).is_some() && right.present.contains(own));
        let key_name = |place: usize| format!("\"_flowmill_key_{place}\"");
        let mut columns: Vec<String> = taken.clone().map(|(name, own)| aliased(&python::column(own), name)).collect();
        let mut tests = vec![];
        for (place, (left, right)) in join.keys.iter().enumerate() {
            columns.push(format!("{}.alias({})", self.lowering.column(right)?, key_name(place)));
            tests.push(format!("({} == col({}))", self.lowering.column(left)?, key_name(place)));
        }
        tests.extend(
            join.condition.iter().map(|condition| self.lowering.column(condition)).collect::<Result<Vec<_>>>()?,
        );
        columns.extend(join.matched_column.iter().map(|name| aliased("F.lit(True)", name)));
        columns.push(format!("{}.alias({RIGHT_ORDER})", if right.in_order { "col(ORDER)" } else { "long(0)" }));
        let keys: Vec<String> = (0..join.keys.len()).map(key_name).collect();
        let mut other = format!("{}{}", right.variable, listed(".select(", &columns, ")"));
        let takes_one = join.partners != MatchMode::All;
        if takes_one && join.condition.is_none() {
            other += &format!(".transform(first_of_each, [{}], {RIGHT_ORDER})", keys.join(", "));
        }
        let how = match join.join_type {
            JoinType::Inner => "inner",
            JoinType::Left => "left",
            JoinType::Right => "right",
            JoinType::Full => "full",
        };
        let on = if tests.is_empty() { "F.lit(True)".into() } else { tests.join(" & ") };

        let added: Vec<String> = taken.map(|(name, _)| name).chain(&join.matched_column).cloned().collect();
        let stale: Vec<String> =
            added.iter().filter(|name| self.present.contains(name)).map(|name| python::name(name)).collect();
        let mut calls: Vec<String> = (!stale.is_empty()).then(|| listed(".drop(", &stale, ")")).into_iter().collect();
        calls.push(listed(".join(", &[other, on, text(how)], ")"));
        calls.extend(
            (takes_one && join.condition.is_some())
                .then(|| format!(".transform(first_of_each, [ORDER], {RIGHT_ORDER})")),
        );
        calls.extend(
            (self.in_order && !takes_one)
                .then(|| format!(".transform(ordered, col(ORDER).asc_nulls_last(), {RIGHT_ORDER})")),
        );
        calls.extend(
            join.matched_column
                .iter()
                .map(|name| with_columns(&[(name.clone(), format!("{}.isNotNull()", python::column(name)))])),
        );
        calls.push(listed(".drop(", &[keys, vec![RIGHT_ORDER.into()]].concat(), ")"));
        added.iter().for_each(|name| self.has(name));
        Ok(calls)
    }

    fn union(&mut self) -> Vec<String> {
        let side = |place: usize| match self.in_order {
            true => format!(".withColumn(\"_flowmill_place\", F.lit({place}))"),
            false => String::new(),
        };
        let others = self
            .inputs
            .iter()
            .enumerate()
            .skip(1)
            .map(|(place, input)| format!(".unionByName({}{})", input.variable, side(place)));
        let numbered = self.in_order.then(|| format!(".transform(ordered, {PLACE}, ORDER).drop({PLACE})"));
        [side(0)].into_iter().chain(others).chain(numbered).collect()
    }

    fn window(&mut self, window: &Window) -> Result<Vec<String>> {
        let partition = format!("Window.partitionBy({})", self.lowering.all(&window.partition)?.join(", "));
        let keys = self.sort_keys(&window.order)?;
        let by = |keys: &[String]| {
            format!("{partition}.orderBy({})", if keys.is_empty() { "F.lit(0)".into() } else { keys.join(", ") })
        };
        let (with_ties, by_place) = (by(&keys), by(&[PLACE.into()]));
        let range = |from: Option<i64>, to: Option<i64>| {
            let end = |offset: Option<i64>, side| {
                offset.map_or_else(|| format!("Window.unbounded{side}"), |offset| offset.to_string())
            };
            format!("({}, {})", end(from, "Preceding"), end(to, "Following"))
        };
        let frame = match window.frame {
            WindowFrame::Default if keys.is_empty() => partition.clone(),
            WindowFrame::Default => with_ties.clone(),
            WindowFrame::Rows(from, to) => format!("{by_place}.rowsBetween{}", range(from, to)),
            WindowFrame::Range(from, to) => {
                let key = &window.order[0];
                let value = self.lowering.column(&key.value)?;
                // A double counts by its digits, as a decimal does.
                let (distance, unit) = match key.value.ty {
                    Type::Timestamp => (format!("F.unix_micros({value})"), 1000),
                    Type::Double => (format!("{value}.cast(\"decimal(38,18)\")"), 1),
                    _ => (value, 1),
                };
                let scaled = |offset: Option<i64>| offset.map(|offset| offset.saturating_mul(unit));
                format!("{}.rangeBetween{}", by(&[sorted_by(&distance, key)]), range(scaled(from), scaled(to)))
            }
        };
        let mut columns = vec![];
        for column in &window.columns {
            let value = match column.what {
                WindowFunction::Frame(reduction) => {
                    self.lowering.reduction(reduction, column.of.as_ref(), &column.ty, PLACE, Some(&frame))?
                }
                WindowFunction::Partition(RankingFunction::Running(reduction)) => {
                    let so_far = format!("{by_place}.rowsBetween{}", range(None, Some(0)));
                    self.lowering.reduction(reduction, column.of.as_ref(), &column.ty, PLACE, Some(&so_far))?
                }
                WindowFunction::Partition(RankingFunction::RowNumber) => format!("{PLACE}.cast(\"long\")"),
                WindowFunction::Partition(RankingFunction::Rank) => {
                    format!("F.rank().over({with_ties}).cast(\"long\")")
                }
                WindowFunction::Partition(RankingFunction::DenseRank) => {
                    format!("F.dense_rank().over({with_ties}).cast(\"long\")")
                }
                WindowFunction::Partition(RankingFunction::CumeDist) => format!("F.cume_dist().over({with_ties})"),
                WindowFunction::Partition(RankingFunction::Tile(parts)) => {
                    format!("F.ntile({parts}).over({by_place}).cast(\"long\")")
                }
                WindowFunction::Partition(RankingFunction::Shift(rows)) => {
                    format!("F.lead({}, {rows}).over({by_place})", self.lowering.all(column.of.as_slice())?.concat())
                }
            };
            columns.push((column.name.clone(), value));
        }
        let computed = self.adding(columns);
        if !breaks_ties(window) {
            return Ok(vec![computed]);
        }
        let place = format!(
            ".withColumn(\"_flowmill_place\", F.row_number().over({}))",
            by(&[keys, vec!["ORDER".into()]].concat())
        );
        Ok(vec![place, computed, format!(".drop({PLACE})")])
    }

    /// Columns that follow from the data at the time of the export must not let a later value go unseen.
    fn spread(&mut self, spread: &PivotColumns) -> String {
        let entries = python::column(&spread.entries);
        let cell = |(key, name): (&String, &String)| {
            (name.clone(), format!("F.get(F.filter({entries}, lambda _each: _each[\"0\"] == {}), 0)", text(key)))
        };
        let known: Vec<String> =
            spread.columns.keys().chain([&HiddenColumn::NULL_KEY.name()]).map(|key| text(key)).collect();
        let unknown = format!("F.get(F.filter({entries}[\"0\"], lambda _each: ~_each.isin({})), 0)", known.join(", "));
        let guard = format!(
            ".filter(stop(F.concat({unknown}, F.lit(\" has no column in this pivot; export the flow again\"))))"
        );
        let columns =
            self.adding(spread.columns.iter().filter(|(_, name)| self.need.field(name).is_some()).map(cell).collect());
        if spread.is_found { guard + &columns } else { columns }
    }
}
