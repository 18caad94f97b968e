//! Flatten: a row for each element of an array.

use super::select;
use crate::diagnostics::{Error, Result, fail};
use crate::expr::functions::Func;
use crate::expr::syntax::parser;
use crate::expr::{self, Expr, Scope, functions};
use crate::flow::{Flow, Port};
use crate::nodes::context::every_column;
use crate::nodes::{BuildContext, Editor, Kind, Lines, NodePlan, Role, Setting};
use crate::plan::{Operator, RelationId, Unnest};
use crate::value::{Fields, Type, quote_path};

pub const KIND: Kind = Kind {
    name: "flatten",
    title: "Flatten",
    help: "Makes a row of each element of an array",
    role: Role::Reshape,
    icon: "TREE_STRUCTURE",
    inputs: 1..=1,
    outputs: crate::nodes::one_output,
    settings: &[
        &UNROLL,
        &COMBINE,
        &ROOT,
        &COLUMNS,
        &POSITION,
        &select::DuplicatesConfig::SKIP_INPUTS.setting,
        &select::DuplicatesConfig::SKIP_OUTPUTS.setting,
    ],
    summary: |node| match UNROLL.lines(node).join(", ") {
        nothing if nothing.is_empty() => crate::nodes::names_in(&COLUMNS.lines(node)),
        paths => format!("by {paths}"),
    },
    build,
};

const UNROLL: Setting = Setting::new(
    "unroll",
    "Unroll by",
    Editor::Arrays,
    "Paths to arrays. Every array on the way is unrolled too. `stock.*` unrolls an object's entries as `stock.key` and `stock.value`",
);
const COMBINE: Setting = Setting::new(
    "combine",
    "Combine arrays",
    Editor::Choice(&[("cross", "Every pairing"), ("zip", "Side by side")]),
    "How the elements of several arrays are paired",
)
.when(|node| UNROLL.lines(node).len() > 1);
const ROOT: Setting = Setting::new(
    "root",
    "Drop rows with nothing in",
    Editor::Root,
    "The unroll root: drops the rows that have no element in this array. By default no row is lost",
)
.when(|node| !UNROLL.lines(node).is_empty());
const COLUMNS: Setting = Setting::new(
    "columns",
    "Columns",
    Editor::Lines(Lines::Mapping),
    "The columns to keep. With none, everything is kept and each struct is spread into columns named by path",
);
const POSITION: Setting = Setting::new(
    "position",
    "Position column",
    Editor::Text("None"),
    "Adds a column of this name with the innermost element's place, from 1",
)
.when(|node| !UNROLL.lines(node).is_empty())
.advanced();

type Path = Vec<String>;

/// The first path that a flatten straight after this node unrolls, or nothing.
pub fn first_unrolled(flow: &Flow, after: &str) -> Path {
    let mut flattens = flow.nodes.iter().filter(|node| node.kind == KIND.name && node.inputs == [Port::main(after)]);
    flattens.find_map(|node| parser::path(UNROLL.lines(node).first()?).ok()).map(|path| path.names).unwrap_or_default()
}

fn build(context: &mut BuildContext) -> Result<NodePlan> {
    let node = context.node;
    let mut flattening = FlattenBuilder { rows: context.inputs[0], root: vec![], unrolled: vec![] };
    let targets =
        context.each_line(&UNROLL.line_list(context.node), |context, line| flattening.resolve(context, line))?;
    if let Some(written) = ROOT.text(node) {
        flattening.root = flattening.resolve(context, written).map_err(|error| ROOT.error(error))?.0;
        if targets.is_empty() || !targets.iter().all(|(path, _)| path.starts_with(&flattening.root)) {
            return Err(ROOT.error(Error::new("the root must be an array that is unrolled, or hold all that are")));
        }
    }

    // Zipped arrays are unrolled in one step, after the arrays above each of them.
    let together = if COMBINE.text(node) == Some("zip") { targets.len().max(1) } else { 1 };
    for group in targets.chunks(together) {
        for (path, wants_entries) in group {
            flattening.unroll_above(context, path);
            if *wants_entries {
                flattening.expose_entries(context, path).map_err(|error| UNROLL.error(error))?;
            }
        }
        let paths = group.iter().map(|(path, _)| path.clone()).collect();
        flattening.unroll(context, paths);
    }
    let rows = flattening.rows;
    if let Some(name) = POSITION.text(node) {
        let last = context.plan.amend(rows);
        let (Operator::Unnest(unroll), false) = (&mut last.operator, targets.is_empty()) else {
            return Err(POSITION.error(Error::invalid("there is no position unless an array is unrolled")));
        };
        last.columns.set(unroll.position.insert(last.columns.unused_name(name)), Type::Long);
    }

    let columns = context.columns(rows);
    context.offered = Some(columns.clone());
    if COLUMNS.lines(node).is_empty() {
        return Ok(context.reshape(rows, every_column(&columns).flat_map(|(name, value)| spread(name, value))).into());
    }
    Ok(select::mapped(context, &COLUMNS.line_list(context.node), &select::DuplicatesConfig::of(context.node), rows)?
        .into())
}

/// A struct's fields as columns named by path. One without fields stays as it is.
fn spread(name: String, value: Expr) -> Vec<(String, Expr)> {
    match &value.ty {
        Type::Struct(fields) if !fields.is_empty() => fields
            .iter()
            .flat_map(|(field, ty)| spread(format!("{name}.{field}"), value.clone().field(field, ty.clone())))
            .collect(),
        _ => vec![(name, value)],
    }
}

struct FlattenBuilder {
    rows: RelationId,
    root: Path,
    unrolled: Vec<Path>,
}

impl FlattenBuilder {
    /// The path as the input spells it, and whether it ends in `.*`. It may lead through the entries of an object.
    fn resolve(&self, context: &mut BuildContext, written: &str) -> Result<(Path, bool)> {
        let path = parser::path(written)?;
        let mut columns = context.columns(self.rows);
        let is_above = |other: &expr::syntax::UnrollPath| {
            other.entries && path.names.len() > other.names.len() && path.names.starts_with(&other.names)
        };
        let mut above: Vec<_> =
            UNROLL.lines(context.node).into_iter().flat_map(parser::path).filter(is_above).collect();
        above.sort_by_key(|other| other.names.len());
        for other in above {
            let object = Scope::new(&columns, context.parameters).path(&other.names)?.as_path().unwrap_or_default();
            ask_for_map(context, columns.type_at(&object).innermost());
            columns = with_type_at(&columns, &object, &entry_type);
        }
        Ok((Scope::new(&columns, context.parameters).path(&path.names)?.as_path().unwrap_or_default(), path.entries))
    }

    fn unroll_above(&mut self, context: &mut BuildContext, path: &Path) {
        for above in (1..path.len()).map(|length| path[..length].to_vec()) {
            if above == self.root && !self.unrolled.contains(&above) {
                self.unroll(context, vec![above.clone()]);
            }
            self.unroll_every_level(context, &above);
        }
    }

    fn unroll_every_level(&mut self, context: &mut BuildContext, path: &Path) {
        while matches!(context.columns(self.rows).type_at(path), Type::Array(_)) {
            self.unroll(context, vec![path.clone()]);
        }
    }

    /// Leaves at `path` something whose elements are the object's entries.
    fn expose_entries(&mut self, context: &mut BuildContext, path: &Path) -> Result<()> {
        self.unroll_every_level(context, path);
        let columns = context.columns(self.rows);
        match columns.type_at(path) {
            Type::Map(_) | Type::Null => {}
            object @ Type::Struct(_) => {
                ask_for_map(context, &object);
                let (name, value) = (&path[0], Expr::column(&path[0], &columns.type_at(&path[..1])));
                self.rows = context.derive(self.rows, vec![(name.clone(), with_entries_at(value, &path[1..])?)]);
            }
            other => fail!("{} is a {}, and only an object has entries to unroll", quote_path(path), other.brief()),
        }
        Ok(())
    }

    fn unroll(&mut self, context: &mut BuildContext, paths: Vec<Path>) {
        let columns =
            paths.iter().fold(context.columns(self.rows), |columns, path| with_type_at(&columns, path, &Type::element));
        let keeps_empty = !paths.iter().any(|path| self.root.starts_with(path));
        self.unrolled.extend(paths.clone());
        self.rows =
            context.add(Some(self.rows), Operator::Unnest(Unnest { paths, keeps_empty, position: None }), columns);
    }
}

/// Read as a map, an object keeps its own order of keys and tells a null value from a missing key.
fn ask_for_map(context: &mut BuildContext, object: &Type) {
    if let Type::Struct(Fields { origin: Some(origin), .. }) = object {
        context.hints.maps.insert((**origin).clone());
    }
}

fn entry_type(object: &Type) -> Type {
    match object.innermost() {
        Type::Map(value) => value.entry(),
        Type::Struct(fields) => field_type(fields).entry(),
        other => other.clone(),
    }
}

fn field_type(fields: &Fields) -> Type {
    fields.iter().try_fold(Type::Null, |common, (_, ty)| common.common(ty)).unwrap_or(Type::String)
}

/// `value` with the struct at `path` turned into an array of its fields, for a struct that no reader can give as a map.
fn with_entries_at(value: Expr, path: &[String]) -> Result<Expr> {
    let Type::Struct(fields) = &value.ty else { return Ok(value) };
    let each = fields.iter().map(|(name, ty)| (name, value.clone().field(name, ty.clone())));
    let rebuilt = match path.split_first() {
        Some((next, rest)) => {
            let inner = each.map(|(name, field)| {
                Ok((name.to_owned(), if name == next { with_entries_at(field, rest)? } else { field }))
            });
            Expr::structure(inner.collect::<Result<_>>()?)
        }
        None => {
            let ty = field_type(fields);
            let entries = each.map(|(name, field)| {
                Expr::structure(vec![("key".into(), Expr::text(name)), ("value".into(), field.widened(&ty))])
            });
            functions::call(Func::Array, entries.collect())?
        }
    };
    functions::call(Func::Iif, vec![functions::call(Func::IsNull, vec![value.clone()])?, Expr::null(), rebuilt])
}

fn with_type_at(columns: &Fields, path: &[String], change: &dyn Fn(&Type) -> Type) -> Fields {
    let mut changed = columns.clone();
    changed.origin = None;
    match (columns.get(&path[0]), &path[1..]) {
        (Some(ty), []) => changed.set(&path[0], change(ty)),
        (Some(ty), rest) => {
            if let Type::Struct(inner) = ty.innermost() {
                changed.set(&path[0], Type::Struct(with_type_at(inner, rest, change)));
            }
        }
        (None, _) => {}
    }
    changed
}
