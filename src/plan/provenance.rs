//! Traces a value back through expressions and operators to where it was read or computed.

use std::collections::HashSet;

use super::{Aggregate, Operator, Plan, RelationId, WindowFunction};
use crate::expr::functions::Func;
use crate::expr::{AggregateFunction, Expr, ExprKind, RankingFunction, functions};
use crate::formats::infer::{ReadSchema, Typing};
use crate::value::{Origin, Type};

/// Functions whose result is made of the values of all their arguments.
const COPIES_ALL: [Func; 3] = [Func::Coalesce, Func::Array, Func::ConcatArrays];
/// Functions whose result is made of the elements of their first argument.
const COPIES_FIRST: [Func; 7] =
    [Func::At, Func::Values, Func::Slice, Func::Filter, Func::Sort, Func::Distinct, Func::Flatten];
/// Functions whose result is made of the values of their second argument.
const COPIES_SECOND: [Func; 6] =
    [Func::Map, Func::MapIndex, Func::MapIf, Func::MapAssociation, Func::Reassociate, Func::KeyValues];
/// Functions that mean the same for a number and for its text.
const IGNORES_TYPE: [Func; 4] = [Func::IsNull, Func::Size, Func::ToJson, Func::ToDelimited];

/// One possible origin of a value: a column of a reader, or a computation.
pub struct Provenance {
    /// The type at the origin, which is not nested.
    pub ty: Type,
    pub route: Route,
    /// How its format types values. `None` for a value that was computed.
    pub typing: Option<Typing>,
    /// Set where a reader inferred the type from untyped text.
    pub inferred: Option<InferredValue>,
}

/// What was done to a value on its way, from the least to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Route {
    Copied,
    /// Turned into text.
    Printed,
    /// Turned into text that was then cut, joined or replaced.
    Edited,
}

/// A value whose type a reader inferred from untyped text.
pub struct InferredValue {
    pub origin: Origin,
    /// The scan or parse that gives it, and its path in that relation's columns.
    pub rows: RelationId,
    pub path: Vec<String>,
}

/// An expression, or a part of one, with what is needed to resolve its names.
#[derive(Clone)]
pub struct Term<'a> {
    pub expr: &'a Expr,
    /// Whether its consumer depends on its type, as a sum or a sort does, and does not just pass the value on.
    pub is_examined: bool,
    rows: RelationId,
    /// The calls with lambdas around it, outermost first.
    calls: Vec<&'a Expr>,
}

impl<'a> Term<'a> {
    fn new(expr: &'a Expr, rows: RelationId, is_examined: bool) -> Self {
        Self { expr, is_examined, rows, calls: vec![] }
    }

    pub fn argument(&self, index: usize) -> Self {
        let expr = &self.expr.args[index];
        let mut calls = self.calls.clone();
        if matches!(expr.kind, ExprKind::Lambda(_)) {
            calls.push(self.expr);
        }
        Self { expr, is_examined: examines(self.expr, index), rows: self.rows, calls }
    }

    /// The array or map that a lambda's `#item` or `#value` comes from.
    fn collection_of(&self, variable: &str) -> Option<Self> {
        if !variable.starts_with("#item") && !variable.starts_with("#value") {
            return None;
        }
        let declares =
            |arg: &Expr| matches!(&arg.kind, ExprKind::Lambda(bound) if bound.iter().any(|(name, _)| name == variable));
        let depth = self.calls.iter().position(|call| call.args.iter().any(declares))?;
        Some(Self { expr: &self.calls[depth].args[0], calls: self.calls[..depth].to_vec(), ..*self })
    }
}

/// Whether `parent` depends on the type of its argument at `index`.
fn examines(parent: &Expr, index: usize) -> bool {
    let id = match parent.kind {
        ExprKind::Call(function) => function.id,
        ExprKind::Cached { .. } => return true,
        _ => return false,
    };
    let passes_on = [&COPIES_ALL[..], &COPIES_FIRST, &COPIES_SECOND, &IGNORES_TYPE].concat().contains(&id);
    let is_read_as_text = index == 0 && functions::applies_pattern(parent);
    !passes_on && !is_read_as_text
}

fn aggregate_examines(function: AggregateFunction) -> bool {
    matches!(
        function,
        AggregateFunction::Sum | AggregateFunction::Min | AggregateFunction::Max | AggregateFunction::Variance { .. }
    )
}

fn aggregate_copies(function: AggregateFunction) -> bool {
    !matches!(function, AggregateFunction::Count | AggregateFunction::CountDistinct)
        && function.summed_power().is_none()
}

impl Plan {
    /// Every expression that a relation's operator computes, and every part of each, except for columns that it just keeps.
    pub fn terms(&self, id: RelationId) -> Vec<Term<'_>> {
        let relation = &self[id];
        let mut terms = Vec::new();
        let mut add = |expr, rows, is_examined| terms.push(Term::new(expr, rows, is_examined));
        let Some(&input) = relation.inputs.first() else { return vec![] };
        match &relation.operator {
            Operator::Project(columns) => {
                for (_, value) in columns.iter().filter(|(_, value)| !matches!(value.kind, ExprKind::Column(_))) {
                    add(value, input, false);
                }
            }
            Operator::Aggregate(aggregate) => {
                for (_, key) in &aggregate.keys {
                    add(key, input, false);
                }
                for measure in &aggregate.measures {
                    if let Some(value) = &measure.arg {
                        add(value, input, aggregate_examines(measure.function));
                    }
                }
            }
            Operator::Window(window) => {
                for key in &window.partition {
                    add(key, input, false);
                }
                for key in &window.order {
                    add(&key.value, input, true);
                }
                for column in &window.columns {
                    if let Some(value) = &column.arg {
                        add(value, input, column.function.aggregate().is_some_and(aggregate_examines));
                    }
                }
            }
            Operator::Join(join) => {
                for (left, right) in &join.keys {
                    add(left, input, true);
                    add(right, relation.inputs[1], true);
                }
                if let Some(condition) = &join.condition {
                    add(condition, id, true);
                }
            }
            operator => {
                for value in operator.expressions() {
                    add(value, input, true);
                }
            }
        }
        let mut next = 0;
        while let Some(term) = terms.get(next).cloned() {
            terms.extend((0..term.expr.args.len()).map(|index| term.argument(index)));
            next += 1;
        }
        terms
    }

    /// Where the values of an expression on the columns of `rows` come from.
    pub fn provenance_at(&self, rows: RelationId, value: &Expr) -> Vec<Provenance> {
        self.provenance(&Term::new(value, rows, false))
    }

    /// Where a term's value comes from. For a nested value, that is where everything in it does.
    pub fn provenance(&self, term: &Term) -> Vec<Provenance> {
        let mut tracer = Tracer { plan: self, pending: vec![], found: vec![] };
        tracer.term(term, &[], Route::Copied);
        let mut visited = HashSet::new();
        while let Some(column) = tracer.pending.pop() {
            if visited.insert(column.clone()) {
                let (rows, path, route) = column;
                tracer.column(rows, &path, route);
            }
        }
        tracer.found
    }
}

/// Follows a value back by a worklist search. Paths look through arrays. A map's values are under any key.
struct Tracer<'a> {
    plan: &'a Plan,
    /// Columns yet to be followed. A list and not recursion, since a flow can be thousands of operators long.
    pending: Vec<(RelationId, Vec<String>, Route)>,
    found: Vec<Provenance>,
}

fn prefixed(name: &str, path: &[String]) -> Vec<String> {
    [&[name.to_owned()], path].concat()
}

impl Tracer<'_> {
    /// Follows the part of a term's value at `path`.
    fn term(&mut self, term: &Term, path: &[String], route: Route) {
        let expr = term.expr;
        let indexes = 0..expr.args.len();
        match &expr.kind {
            ExprKind::Column(name) => self.pending.push((term.rows, prefixed(name, path), route)),
            ExprKind::Field(name) => self.term(&term.argument(0), &prefixed(name, path), route),
            ExprKind::Struct(names) => {
                for index in indexes.filter(|index| path.first().is_none_or(|wanted| *wanted == names[*index])) {
                    self.term(&term.argument(index), path.get(1..).unwrap_or_default(), route);
                }
            }
            ExprKind::Widen if type_at(&expr.ty, path) == Type::String => {
                self.term(&term.argument(0), path, route.max(Route::Printed));
            }
            ExprKind::Widen | ExprKind::Lambda(_) => self.term(&term.argument(0), path, route),
            ExprKind::Case => {
                for index in indexes.filter(|index| index % 2 == 1 || index + 1 == expr.args.len()) {
                    self.term(&term.argument(index), path, route);
                }
            }
            ExprKind::Variable(name) if let Some(collection) = term.collection_of(name) => {
                self.elements(&collection, path, route);
            }
            ExprKind::Cached { cache, .. } => {
                let (_, rows) = self.plan.caches[*cache];
                let structs = self.plan[rows].columns.names().last().unwrap_or_default();
                self.pending.push((rows, prefixed(structs, path), route));
            }
            ExprKind::Call(function) => self.call(term, function, path, route),
            _ => self.computed(&expr.ty, path, route),
        }
    }

    fn call(&mut self, term: &Term, function: &functions::Function, path: &[String], route: Route) {
        let expr = term.expr;
        let id = function.id;
        if COPIES_ALL.contains(&id) || matches!(id, Func::Greatest | Func::Least) {
            for index in 0..expr.args.len() {
                self.term(&term.argument(index), path, route);
            }
        } else if COPIES_FIRST.contains(&id) {
            self.elements(&term.argument(0), path, route);
        } else if COPIES_SECOND.contains(&id) {
            let below_key = if matches!(expr.ty, Type::Map(_)) { path.get(1..).unwrap_or_default() } else { path };
            self.term(&term.argument(1), below_key, route);
        } else if id == Func::TopN {
            self.term(&term.argument(0), &prefixed("0", path), route);
        } else if matches!(function.family, functions::Family::Text | functions::Family::Patterns)
            && *expr.ty.innermost() == Type::String
        {
            let only_trims = matches!(id, Func::Trim | Func::Ltrim | Func::Rtrim) && expr.args.len() == 1;
            for index in (0..expr.args.len()).filter(|index| expr.args[*index].ty == Type::String) {
                self.term(&term.argument(index), &[], if only_trims { route } else { Route::Edited });
            }
        } else {
            self.computed(&expr.ty, path, route);
        }
    }

    /// Follows `path` in the elements of an array, or in the values of a map.
    fn elements(&mut self, collection: &Term, path: &[String], route: Route) {
        match collection.expr.ty {
            Type::Map(_) => self.term(collection, &prefixed("*", path), route),
            _ => self.term(collection, path, route),
        }
    }

    fn computed(&mut self, ty: &Type, path: &[String], route: Route) {
        self.found.push(Provenance { ty: type_at(ty, path), route, typing: None, inferred: None });
    }

    /// Follows a path whose first name is a column of `id`.
    fn column(&mut self, id: RelationId, path: &[String], route: Route) {
        let relation = &self.plan[id];
        let (name, below) = path.split_first().expect("a path starts with a column");
        let on_input = |expr| Term::new(expr, relation.inputs[0], false);
        match &relation.operator {
            Operator::Scan(scan) => {
                let origin = Origin { node: relation.node.to_string(), path: vec![] };
                let start = InferredValue { origin, rows: id, path: vec![] };
                self.schema(&scan.schema, scan.description.format.typing(), start, path, route);
            }
            Operator::Parse(parse)
                if let Some((_, _, schema)) = parse.columns.iter().find(|column| column.0 == *name) =>
            {
                let origin = match schema.ty().innermost() {
                    Type::Struct(fields) if let Some(origin) = &fields.origin => (**origin).clone(),
                    _ => Origin { node: relation.node.to_string(), path: vec![name.clone()] },
                };
                let start = InferredValue { origin, rows: id, path: vec![name.clone()] };
                self.schema(schema, parse.options.typing, start, below, route);
            }
            Operator::Project(columns) => {
                // The visible columns come first and in order, which spares a search through thousands.
                let start = relation.columns.index_of(name).unwrap_or(relation.columns.len());
                if let Some((_, value)) = columns.iter().skip(start).find(|(own, _)| own == name) {
                    self.term(&on_input(value), below, route);
                }
            }
            Operator::Aggregate(aggregate) => self.aggregate(aggregate, relation.inputs[0], path, route),
            Operator::Window(window)
                if let Some(column) = window.columns.iter().find(|column| column.name == *name) =>
            {
                let is_shift = matches!(column.function, WindowFunction::Partition(RankingFunction::Shift(_)));
                match &column.arg {
                    Some(value) if is_shift || column.function.aggregate().is_some_and(aggregate_copies) => {
                        self.term(&on_input(value), below, route);
                    }
                    _ => self.computed(&column.ty, below, route),
                }
            }
            Operator::Join(join) if let Some(own) = join.right_columns.get(name) => {
                self.pending.push((relation.inputs[1], prefixed(own, below), route));
            }
            Operator::Union => {
                self.pending.extend(relation.inputs.iter().map(|input| (*input, path.to_vec(), route)));
            }
            Operator::PivotColumns(pivot) if pivot.columns.values().any(|column| column == name) => {
                self.pending.push((relation.inputs[0], prefixed(&pivot.entries, below), route));
            }
            Operator::Unnest(unnest) => {
                let before = &self.plan[relation.inputs[0]].columns;
                let is_key_of = |map: &Vec<String>| {
                    path.strip_prefix(&map[..]) == Some(&["key".to_owned()])
                        && matches!(before.type_at(map), Type::Map(_))
                };
                if !unnest.paths.iter().any(is_key_of) {
                    self.pending.push((relation.inputs[0], path.to_vec(), route));
                }
            }
            _ => self.pending.push((relation.inputs[0], path.to_vec(), route)),
        }
    }

    /// Follows a path whose first name is a key or a measure.
    fn aggregate(&mut self, aggregate: &Aggregate, input: RelationId, path: &[String], route: Route) {
        let (name, below) = path.split_first().expect("a path starts with a column");
        if let Some((_, key)) = aggregate.keys.iter().find(|(own, _)| own == name) {
            self.term(&Term::new(key, input, false), below, route);
        }
        if let Some(measure) = aggregate.measures.iter().find(|measure| measure.name == *name) {
            match &measure.arg {
                Some(value) if aggregate_copies(measure.function) => {
                    self.term(&Term::new(value, input, false), below, route);
                }
                _ => self.computed(&measure.ty, below, route),
            }
        }
    }

    /// Follows `path` in what a reader gives. `at` is where `schema` stands.
    fn schema(&mut self, schema: &ReadSchema, typing: Typing, at: InferredValue, path: &[String], route: Route) {
        let below = path.get(1..).unwrap_or_default();
        match schema {
            ReadSchema::List { element, .. } => self.schema(element, typing, at, path, route),
            ReadSchema::Map { value, .. } => self.schema(value, typing, at.inside("*", "*"), below, route),
            ReadSchema::Struct(structure) => {
                for (key, field) in &structure.fields {
                    if path.first().is_none_or(|wanted| *wanted == field.name) {
                        // The reader knows a declared field by its declared name, and any other by its key.
                        let key = if field.schema.is_declared() { &field.name } else { key };
                        self.schema(&field.schema, typing, at.inside(key, &field.name), below, route);
                    }
                }
            }
            // Where a file has numbers among its texts, the reader prints them.
            ReadSchema::Inferred { ty: Type::String, seen, .. } if !typing.is_untyped() && seen.has_fraction() => {
                let route = route.max(Route::Printed);
                self.found.push(Provenance { ty: Type::Double, route, typing: Some(typing), inferred: None });
            }
            leaf => {
                let is_inferred = typing.is_untyped() && matches!(leaf, ReadSchema::Inferred { .. });
                let ty = type_at(&leaf.ty(), path);
                self.found.push(Provenance { ty, route, typing: Some(typing), inferred: is_inferred.then_some(at) });
            }
        }
    }
}

impl InferredValue {
    fn inside(&self, key: &str, name: &str) -> Self {
        let mut inner = Self { origin: self.origin.clone(), rows: self.rows, path: self.path.clone() };
        inner.origin.path.push(key.to_owned());
        inner.path.push(name.to_owned());
        inner
    }
}

fn type_at(ty: &Type, path: &[String]) -> Type {
    match (ty.innermost(), path.split_first()) {
        (Type::Struct(fields), Some((name, below))) => type_at(fields.get(name).unwrap_or(&Type::Null), below),
        (Type::Map(value), Some((_, below))) => type_at(value, below),
        (other, _) => other.clone(),
    }
}
