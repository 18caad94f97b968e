//! Makes a pattern, locale or zone apply to the text as it came, although a reader has inferred a type for it.
//!
//! Where the pattern reads the text as the reader did, the plan stays as it is. Where it does not, the reader is asked to
//! leave the text, and a node that uses the inferred value is refused: the flow has said that this value is wrong.
//! The same goes for a value whose text a cleaning step edits.

use std::collections::{HashMap, HashSet};

use crate::diagnostics::{Error, Result};
use crate::expr::functions::{self, Func, call};
use crate::expr::{Expr, Parameters, Scope};
use crate::formats::infer::{ReadSchema, Typing};
use crate::nodes::{BoundPlan, BoundSources, FirstTexts, SchemaProvider};
use crate::plan::{InferredValue, Operator, Plan, PlanBuilder, Provenance, RelationId, Route, Term, Unnest};
use crate::value::number::Number;
use crate::value::print::Printer;
use crate::value::{Fields, Origin, Type, quote_path};

/// How many texts are looked at to learn a column's decimal mark.
const SAMPLE_TEXTS: usize = 100;

const INTEGER_EXAMPLES: [&str; 3] = ["-12", "1234", "20240314"];
const FRACTION_EXAMPLES: [&str; 4] = ["1.125", "-1.5", "2.0", "3"];
const DATE_EXAMPLE: &str = "2024-03-14";
const TIMESTAMP_EXAMPLE: &str = "2024-03-14T15:16:17Z";

/// What a plan's patterns require of the next compilation.
#[derive(Default)]
pub struct PatternReview {
    /// The values to read as text.
    pub texts: HashSet<Origin>,
    /// The problems that the patterns cause. Each names its node.
    pub refusals: Vec<Error>,
}

/// Why a value has to be read as text, with the name of the first node that needs it.
enum Conflict {
    Pattern(String),
    TextStep(String),
}

/// `edited` holds the values whose written text a node works on.
pub fn review(
    plan: &mut PlanBuilder,
    bound: &BoundSources,
    schemas: &mut dyn SchemaProvider,
    edited: HashMap<Origin, String>,
) -> PatternReview {
    let mut review = PatternReview::default();
    let mut conflicts: HashMap<Origin, Conflict> =
        edited.into_iter().map(|(origin, node)| (origin, Conflict::TextStep(node))).collect();
    for (node, conversion, sources) in pattern_inputs(plan) {
        for source in sources {
            let Some(inferred) = &source.inferred else {
                review.refusals.extend(check_typed(&conversion, &source).err().map(|error| error.in_node(&node)));
                continue;
            };
            let is_settled = conflicts.contains_key(&inferred.origin);
            if !is_settled && !agrees(&conversion, &source, || decimal_mark(plan, bound, inferred, schemas)) {
                conflicts.insert(inferred.origin.clone(), Conflict::Pattern(node.clone()));
            }
        }
    }
    if !conflicts.is_empty() {
        review.refusals.extend(other_uses(plan, &conflicts));
        review.texts.extend(conflicts.into_keys());
    }
    review
}

/// Each conversion with a pattern: its node, its call, and the numbers and dates that reach it.
fn pattern_inputs(plan: &Plan) -> Vec<(String, Expr, Vec<Provenance>)> {
    let mut inputs = Vec::new();
    for (id, relation) in plan.relations() {
        for term in plan.terms(id).iter().filter(|term| functions::applies_pattern(term.expr)) {
            let mut sources = plan.provenance(&term.argument(0));
            sources.retain(|source| source.ty.is_number() || source.ty.is_datetime());
            inputs.push((relation.node.to_string(), term.expr.clone(), sources));
        }
    }
    inputs
}

fn has_fraction(ty: &Type) -> bool {
    ty.is_floating() || ty.scale() > 0
}

/// The conversion's result for another value, as text. It fails where the pattern differs from row to row.
fn result_for(conversion: &Expr, value: Expr) -> Result<Option<String>> {
    let mut trial = conversion.clone();
    trial.args[0] = value;
    Ok(Printer::new(&trial.constant()?).to_text(0))
}

fn typed(text: &str, ty: &Type) -> Expr {
    functions::cast_or_null(Expr::text(text), ty, &[]).expect("text can be cast to any type that is not nested")
}

/// Whether the conversion gives the same for the inferred value as for its text, judged by examples of that type.
fn agrees(conversion: &Expr, source: &Provenance, decimal_mark: impl FnOnce() -> Result<Option<char>>) -> bool {
    let (ty, examples): (Type, &[&str]) = match &source.ty {
        Type::Date => (Type::Date, &[DATE_EXAMPLE]),
        Type::Timestamp => (Type::Timestamp, &[TIMESTAMP_EXAMPLE]),
        ty if has_fraction(ty) => (Type::Double, &FRACTION_EXAMPLES),
        _ => (Type::Long, &INTEGER_EXAMPLES),
    };
    let mark = if ty.is_number() { decimal_mark() } else { Ok(None) };
    let mark = match mark {
        Ok(Some(mark)) if ty == Type::Double => mark,
        Ok(None) if ty != Type::Double => '.',
        _ => return false,
    };
    // Only a fraction prints otherwise than it was written: 1.250 as 1.25, and 1,5 as 1.5.
    if source.route != Route::Copied && ty != Type::Double {
        return true;
    }
    if source.route == Route::Edited || source.route == Route::Printed && mark != '.' {
        return false;
    }
    examples.iter().all(|example| {
        let of_text = result_for(conversion, Expr::text(&example.replace('.', &mark.to_string())));
        of_text.is_ok() && of_text == result_for(conversion, typed(example, &ty))
    })
}

/// Checks a value that its file has typed or that the flow has computed, and which so has no text of its own.
fn check_typed(conversion: &Expr, source: &Provenance) -> Result<()> {
    if source.route == Route::Printed && has_fraction(&source.ty) {
        let example = FRACTION_EXAMPLES[0];
        if let Ok(Some(misread)) = result_for(conversion, Expr::text(example))
            && result_for(conversion, typed(example, &Type::Double)).is_ok_and(|right| right.as_ref() != Some(&misread))
        {
            return Err(Error::new(format!(
                "some of these values are stored as numbers, and the pattern would read {example} as {misread}"
            ))
            .with_hint("Convert the text before it meets them, or rewrite it with replace"));
        }
    }
    // A spreadsheet's times have no zone. Any other timestamp may already be in UTC.
    let is_instant = source.ty == Type::Timestamp && source.typing != Some(Typing::Excel);
    if is_instant && source.route == Route::Copied && conversion.ty == Type::Timestamp && conversion.args.len() > 2 {
        let moved = result_for(conversion, typed(TIMESTAMP_EXAMPLE, &Type::Timestamp));
        if moved != Ok(Some(TIMESTAMP_EXAMPLE.to_owned())) {
            return Err(Error::new("this is already a timestamp, so no zone applies to its text")
                .with_hint("If it holds local times, convert them with toUTC(value, zone)"));
        }
    }
    Ok(())
}

/// An error for each node that computes with a value which is about to become text.
fn other_uses(plan: &Plan, conflicts: &HashMap<Origin, Conflict>) -> Vec<Error> {
    let conflict_in = |term: &Term| {
        plan.provenance(term).into_iter().filter(|source| source.route == Route::Copied).find_map(|source| {
            let inferred = source.inferred?;
            Some((conflicts.get(&inferred.origin)?, inferred, source.ty))
        })
    };
    let mut refusals = Vec::new();
    for (id, relation) in plan.relations() {
        // A counter compares values, but changes no row.
        if matches!(relation.operator, Operator::Count(_)) {
            continue;
        }
        let terms = plan.terms(id);
        let Some((conflict, inferred, ty)) = terms.iter().filter(|term| term.is_examined).find_map(conflict_in) else {
            continue;
        };
        let column = quote_path(&inferred.path);
        let kind = if ty.is_number() { "number" } else { ty.name() };
        let reader = &inferred.origin.node;
        let (reason, hint) = match conflict {
            Conflict::Pattern(node) => (
                format!("a pattern in {node} reads its text differently"),
                format!("Convert it once, in a cast straight after {reader}, and use the result in both places"),
            ),
            Conflict::TextStep(node) => (
                format!("a step of {node} works on its text as it is written"),
                format!("Declare it as a string in {reader}, and change its type where the {kind} is needed"),
            ),
        };
        let problem = format!("{column} is used here as the {kind} that it looks like, but {reason}");
        refusals.push(Error::new(problem).with_hint(hint).in_node(&relation.node));
    }
    refusals
}

/// The mark between the digits of a number's texts: `None` if they have none, and an error if it is not just one.
fn decimal_mark(
    plan: &mut PlanBuilder,
    sources: &BoundSources,
    number: &InferredValue,
    schemas: &mut dyn SchemaProvider,
) -> Result<Option<char>> {
    let FirstTexts { texts, .. } = plan.temporarily(|plan| {
        let rows = marked_texts(plan, number)?;
        schemas.first_texts(BoundPlan { plan, sources }, rows, SAMPLE_TEXTS)
    })?;
    if texts.is_empty() {
        return Ok(None);
    }
    for mark in ['.', ','] {
        if texts.iter().all(|text| text.contains(mark) && Number::parse(text.trim()).is_some()) {
            return Ok(Some(mark));
        }
    }
    Err(Error::new("the numbers have several marks"))
}

/// Adds the operators that read a number again as text, and keep the texts that have more than digits.
fn marked_texts(plan: &mut PlanBuilder, number: &InferredValue) -> Result<RelationId> {
    let reader = &plan[number.rows];
    let mut columns = reader.columns.clone();
    let operator = match &reader.operator {
        Operator::Scan(scan) => {
            let mut scan = scan.clone();
            leave_as_text(&mut scan.schema, &number.path);
            columns = scan.schema.columns();
            Operator::Scan(scan)
        }
        Operator::Parse(parse) => {
            let mut parse = parse.clone();
            for (name, _, schema) in parse.columns.iter_mut().filter(|column| column.0 == number.path[0]) {
                leave_as_text(schema, &number.path[1..]);
                columns.set(name, schema.ty());
            }
            Operator::Parse(parse)
        }
        _ => unreachable!("only a scan or a parse infers types"),
    };
    let mut value = Scope::new(&columns, &Parameters::new()).path(&number.path)?;
    let inputs = reader.inputs.clone();
    let node = reader.node.clone();
    let mut add = |inputs, operator, columns| plan.add(&node, operator, inputs, columns);
    let only = |ty: &Type| Fields::from_iter([("text".to_owned(), ty.clone())]);

    let mut rows = add(inputs, operator, columns);
    if value.ty.is_nested() {
        value = call(Func::Flatten, vec![value, Expr::boolean(true)])?;
    }
    rows = add(vec![rows], Operator::Project(vec![("text".into(), value.clone())]), only(&value.ty));
    if value.ty.is_nested() {
        let unnest = Unnest { paths: vec![vec!["text".into()]], keeps_empty: false, position: None };
        rows = add(vec![rows], Operator::Unnest(unnest), only(&Type::String));
    }
    let has_mark =
        call(Func::RegexMatch, vec![Expr::column("text", &Type::String), Expr::text("[0-9][^0-9eE]+[0-9]")])?;
    Ok(add(vec![rows], Operator::Filter(has_mark), only(&Type::String)))
}

fn leave_as_text(schema: &mut ReadSchema, path: &[String]) {
    match schema {
        ReadSchema::List { element, .. } => leave_as_text(element, path),
        ReadSchema::Map { value, .. } => leave_as_text(value, &path[1..]),
        ReadSchema::Struct(structure) => {
            for field in structure.fields.values_mut().filter(|field| field.name == path[0]) {
                leave_as_text(&mut field.schema, &path[1..]);
            }
        }
        ReadSchema::Inferred { ty, .. } => *ty = Type::String,
        _ => {}
    }
}
