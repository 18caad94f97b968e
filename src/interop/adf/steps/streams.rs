//! The steps with several inputs or outputs.

use super::rows::{read_condition, read_order, write_order};
use super::{Step, step};
use crate::diagnostics::{Error, Fix, Result, messages};
use crate::expr::syntax::{Ast, AstKind, Line, parser};
use crate::interop::adf::arguments::{MISSING, flag, text};
use crate::interop::adf::export::Exporter;
use crate::interop::adf::import::Importer;
use crate::interop::adf::printer::verbatim;
use crate::nodes::common::join_keys;
use crate::nodes::kinds::join::{JoinConfig, JoinType};
use crate::value::quote_name;
use crate::{nodes, plan};

pub const STEPS: &[Step] = &[
    step("join", "join", read_join, write_join),
    step("lookup", "lookup", read_lookup, write_lookup),
    step("exists", "exists", read_exists, write_exists),
    step("union", "union", read_union, write_union),
    step("split", "split", read_split, write_split),
];

/// What a condition is made of. Only a cross join and an exists take any condition.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Match {
    Equalities,
    Comparisons,
    Custom,
}

impl Match {
    fn of(condition: &Ast) -> Self {
        let AstKind::Call(name, parts) = &condition.kind else { return Self::Custom };
        match name.as_str() {
            "and" => parts.iter().map(Self::of).max().unwrap_or(Self::Custom),
            "equals" | "equalsNullSafe" | "equalsIgnoreCase" => Self::Equalities,
            "notEquals" | "lesser" | "lesserOrEqual" | "greater" | "greaterOrEqual" => Self::Comparisons,
            _ => Self::Custom,
        }
    }

    fn of_node(writing: &Exporter) -> Self {
        let condition = writing.text("condition").and_then(|text| parser::expression(text).ok());
        condition.as_ref().map_or(Self::Equalities, Self::of)
    }

    /// ADF wants a fixed side for all but equalities.
    fn broadcast(self, side: &str) -> String {
        format!("broadcast: '{}'", if self == Self::Equalities { "auto" } else { side })
    }

    fn refuse_custom(self, writing: &Exporter) -> Result<()> {
        let what = "keep unmatched rows unless the condition is only comparisons joined by &&";
        writing.refuse("condition", self == Self::Custom && !writing.is_imported(), what)
    }
}

fn read_match(reading: &mut Importer) -> Option<()> {
    reading.arguments.take("broadcast", |value| (text(value)? == "auto").then_some(()));
    reading.arguments.take("matchType", |value| (text(value)? == "exact").then_some(()));
    reading.arguments.take("ignoreSpaces", |value| (!flag(value)?).then_some(()));
    read_condition(reading)
}

/// The keys and the condition as one.
fn write_match(writing: &Exporter, if_none: &str) -> Result<String> {
    let sides = [0, 1].map(|side| writing.on_input(side).beside(&writing.on_input(1 - side)));
    let key = |line: &str| {
        let Ok((mut pair, comparison)) = join_keys::parse_pair(line) else { return Ok(verbatim(line)) };
        let fits = |[left, right]: [&Ast; 2]| sides[0].knows(left) && sides[1].knows(right);
        if !fits([&pair[0], &pair[1]]) && fits([&pair[1], &pair[0]]) {
            pair.reverse();
        }
        let spelled = |side: usize| match (sides[side].columns(), &pair[side].kind, writing.node.input(side)) {
            // Without the columns, a name is known to be on both sides only if both have written it.
            (None, AstKind::Name(name), Some(input)) if pair[0].as_path() == pair[1].as_path() => {
                Ok(format!("{}@{}", quote_name(&input.node), quote_name(name)))
            }
            _ => sides[side].part(line, &pair[side]),
        };
        let sign = comparison.operator();
        Ok(format!("{} {sign} {}", spelled(0)?, spelled(1)?))
    };
    let mut parts =
        writing.lines("keys").into_iter().map(key).collect::<Result<Vec<_>>>().map_err(|it| it.in_setting("keys"))?;
    if let Some(condition) = writing.text("condition") {
        let joined = writing.relations().find(|(_, relation)| matches!(relation.operator, plan::Operator::Join(_)));
        let spelled =
            writing.on(joined.map(|(rows, _)| rows)).expression(condition).map_err(|it| it.in_setting("condition"))?;
        parts.push(if parts.is_empty() { spelled } else { format!("({spelled})") });
    }
    Ok(if parts.is_empty() { if_none.to_owned() } else { parts.join(" && ") })
}

fn read_join(reading: &mut Importer) -> Option<()> {
    let join_type = match reading.arguments.take("joinType", text).as_deref() {
        None | Some("inner") => JoinType::Inner,
        Some("left" | "left_outer") => JoinType::Left,
        Some("right" | "right_outer") => JoinType::Right,
        Some("outer" | "full" | "full_outer") => JoinType::Full,
        Some("cross") => JoinType::Cross,
        Some(_) => return None,
    };
    reading.put(&JoinConfig::TYPE, join_type);
    read_match(reading)
}

fn write_join(writing: &mut Exporter) -> Result<()> {
    let JoinConfig { join_type, matching: _ } = JoinConfig::of(writing.node);
    let how = Match::of_node(writing);
    let (ty, side) = match join_type {
        JoinType::Inner if how == Match::Custom => ("cross", "auto"),
        JoinType::Cross => ("cross", "auto"),
        JoinType::Full => ("outer", "both"),
        JoinType::Right => ("right", "left"),
        JoinType::Left => ("left", "right"),
        JoinType::Inner => ("inner", "right"),
    };
    if ty != "cross" {
        how.refuse_custom(writing)?;
    }
    let condition = write_match(writing, if ty == "cross" { "true()" } else { MISSING })?;
    let options = [&format!("joinType: '{ty}'"), "matchType: 'exact'", "ignoreSpaces: false", &how.broadcast(side)];
    writing.main("join", [condition].into_iter().chain(options.map(str::to_owned)).collect())
}

fn read_lookup(reading: &mut Importer) -> Option<()> {
    let (takes_all, pickup) = (reading.arguments.take("multiple", flag), reading.arguments.take("pickup", text));
    reading
        .set("pick", if takes_all == Some(true) { Some("all") } else { pickup.as_deref().filter(|it| *it == "last") });
    read_order(reading);
    read_match(reading)
}

fn write_lookup(writing: &mut Exporter) -> Result<()> {
    let (order, pick) = (write_order(writing, 1)?, writing.text("pick").unwrap_or_default());
    // A lookup from ADF that has no order took any partner there.
    if order.is_empty() && (pick == "last" || pick == "first" && !writing.is_imported()) {
        let message = format!("ADF cannot take the {pick} partner unless they are put in an order. Set order");
        return Err(Error::invalid(message).with_fixes([Fix::new("Take every partner", "pick", "all")]));
    }
    let how = Match::of_node(writing);
    how.refuse_custom(writing)?;
    let mut arguments = vec![write_match(writing, MISSING)?, format!("multiple: {}", pick == "all")];
    arguments.extend((pick != "all").then(|| format!("pickup: '{}'", if order.is_empty() { "any" } else { pick })));
    writing.main("lookup", [arguments, order, vec![how.broadcast("right")]].concat())
}

fn read_exists(reading: &mut Importer) -> Option<()> {
    let negates = reading.arguments.take("negate", flag) == Some(true);
    reading.set("keep", negates.then_some("unmatched"));
    read_match(reading)
}

fn write_exists(writing: &mut Exporter) -> Result<()> {
    let negate = format!("negate: {}", writing.text("keep") == Some("unmatched"));
    writing.main("exists", vec![write_match(writing, MISSING)?, negate, Match::of_node(writing).broadcast("right")])
}

fn read_union(reading: &mut Importer) -> Option<()> {
    let by_name = reading.arguments.take("byName", flag);
    reading.set("by", (by_name == Some(false)).then_some("position"));
    Some(())
}

fn write_union(writing: &mut Exporter) -> Result<()> {
    writing.main("union", vec![format!("byName: {}", writing.text("by") == Some("name"))])
}

fn read_split(reading: &mut Importer) -> Option<()> {
    let (conditions, names) = (reading.arguments.take_lines(), &reading.statement.outputs);
    (conditions.len()..=conditions.len() + 1).contains(&names.len()).then_some(())?;
    let to_all = reading.arguments.take("disjoint", flag) == Some(true);
    reading.set(
        "outputs",
        names
            .iter()
            .zip(&conditions)
            .map(|(name, condition)| format!("{} = {condition}", quote_name(name)))
            .collect::<Vec<_>>(),
    );
    reading.set("match", to_all.then_some("all"));
    let spare = messages::unused_name("rest", |name| names.iter().any(|taken| taken == name));
    reading.set("default", names.get(conditions.len()).cloned().or((spare != "rest").then_some(spare)));
    Some(())
}

fn write_split(writing: &mut Exporter) -> Result<()> {
    let condition = |line: &str| match parser::line(line) {
        Ok(Line::Column { value, .. }) => writing.on_input(0).part(line, &value).map_err(|it| it.in_setting("outputs")),
        _ => Ok(verbatim(line.split_once('=').map_or(line, |(_, condition)| condition))),
    };
    let named = writing.lines("outputs").into_iter().filter(|line| line.contains('='));
    let mut arguments = named.map(condition).collect::<Result<Vec<_>>>()?;
    arguments.push(format!("disjoint: {}", writing.text("match") == Some("all")));
    writing.outputs = nodes::outputs(writing.node);
    let is_rest = |input: &crate::flow::Port| input.node == writing.node.name && input.output == "rest";
    if writing.text("default").is_none()
        && !writing.flow.nodes.iter().flat_map(|node| &node.inputs).any(is_rest)
        && arguments.len() > 1
    {
        writing.outputs.pop();
    }
    writing.main("split", arguments)
}
