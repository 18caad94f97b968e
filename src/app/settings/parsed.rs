//! Shows what is inside the texts that a Parse reads, and writes the declared type from the fields that are ticked.

use egui::Ui;

use super::Form;
use super::lines::picker;
use crate::app::{tree, widgets};
use crate::compile::Job;
use crate::engine::{Control, ScanMode};
use crate::expr::syntax::{Line, parser};
use crate::flow::{Flow, Port};
use crate::formats::OnError;
use crate::nodes::kinds::parse::ParseConfig;
use crate::value::{Fields, Type, quote_name};

type Path = Vec<String>;

/// Splits a line into its name, the expression that gives its text, and its declared type.
fn parts(line: &str) -> Option<(String, &str, Option<Type>)> {
    let Line::Column { name, value, declared } = parser::line(line).ok()? else { return None };
    Some((name, line.get(value.span)?, declared))
}

fn leaves(ty: &Type, path: &Path) -> Vec<Path> {
    match ty.innermost() {
        Type::Struct(fields) if !fields.is_empty() => {
            fields.iter().flat_map(|(name, ty)| leaves(ty, &[&path[..], &[name.to_owned()]].concat())).collect()
        }
        _ => vec![path.clone()],
    }
}

/// Prunes the inferred type `seen` to the `kept` paths. Each keeps its declared type if it has one. Returns `None` if
/// nothing is left.
fn pruned(seen: &Type, declared: Option<&Type>, path: &Path, kept: &[Path]) -> Option<Type> {
    match seen {
        Type::Array(element) if matches!(seen.innermost(), Type::Struct(fields) if !fields.is_empty()) => {
            pruned(element, declared, path, kept).map(Type::array)
        }
        Type::Struct(fields) if !fields.is_empty() => {
            let before = if let Some(Type::Struct(before)) = declared.map(Type::innermost) {
                before.clone()
            } else {
                Fields::default()
            };
            let unseen = before.iter().filter(|(name, _)| fields.get(name).is_none());
            let each = fields.iter().chain(unseen).filter_map(|(name, ty)| {
                Some((name.to_owned(), pruned(ty, before.get(name), &[&path[..], &[name.to_owned()]].concat(), kept)?))
            });
            let fields: Fields = each.collect();
            if fields.is_empty() { None } else { Some(Type::Struct(fields)) }
        }
        _ => kept.contains(path).then(|| declared.cloned().unwrap_or_else(|| declarable(seen))),
    }
}

/// The type to declare for an inferred one. A value that was always null or empty becomes text, which holds anything.
fn declarable(seen: &Type) -> Type {
    match seen {
        Type::Array(element) => Type::array(declarable(element)),
        Type::Null | Type::Struct(_) | Type::Map(_) => Type::String,
        other => other.clone(),
    }
}

impl Form<'_> {
    pub(super) fn parsed_fields(&mut self, ui: &mut Ui, index: usize, line: &mut String) {
        self.follow_parsed_types(ui);
        let Some((name, text, declared)) = parts(line) else { return };
        let seen = self
            .lookups
            .parsed_types
            .value()
            .and_then(|types| types.iter().find(|(of, _)| of == text))
            .map(|(_, ty)| ty);
        let Some((seen, Type::Struct(fields))) = seen.map(|seen| (seen, seen.innermost())) else { return };
        let mut kept = declared.as_ref().map(|declared| leaves(declared, &vec![])).unwrap_or_default();
        let before = kept.clone();
        let all = if declared.is_none() { ". With none ticked, all are read" } else { "" };
        widgets::hint(ui, format!("The fields in {}{all}", crate::diagnostics::messages::one_line(text, 14)));
        picker(ui, self.id().with(("fields", index)), fields, |ui, branch| {
            let is_ticked = before.iter().any(|leaf| leaf.starts_with(&branch.path));
            if !tree::tick(ui, branch, is_ticked, "Take") {
                return;
            }
            if is_ticked {
                kept.retain(|leaf| !leaf.starts_with(&branch.path));
            } else {
                kept.extend(leaves(branch.ty, &branch.path));
            }
        });
        if kept != before {
            let ty = pruned(seen, declared.as_ref(), &vec![], &kept).map(|ty| format!(" ? {ty}")).unwrap_or_default();
            *line = format!("{} = {text}{ty}", quote_name(&name));
        }
    }

    /// Infers the types of the texts, by compiling a copy of the flow in which this node declares no type and makes bad
    /// text null.
    fn follow_parsed_types(&mut self, ui: &Ui) {
        let Some(analysis) = self.scene.analyzer.analysis() else { return };
        let lines = self.lines();
        self.lookups.parsed_types.follow(ui.ctx(), (analysis.serial, self.node.name.clone()), || {
            let engine = self.scene.analyzer.engine.clone();
            let job = analysis.job.clone();
            let mode = if analysis.compiled.is_exact { ScanMode::Full } else { ScanMode::Sample };
            let texts: Vec<String> = lines.iter().filter_map(|line| Some(parts(line)?.1.to_owned())).collect();
            let name = |index: usize| format!("(probe {index})");
            let lines: Vec<String> = texts
                .iter()
                .enumerate()
                .map(|(index, text)| format!("{} = {text}", quote_name(&name(index))))
                .collect();
            let mut probe = self.node.clone();
            ParseConfig::COLUMNS.set(&mut probe, lines);
            ParseConfig::ON_ERROR.set(&mut probe, OnError::Null);
            move |control: &Control, _: &dyn Fn(_)| {
                let port = Port::main(&probe.name);
                let upstream = job.flow.upstream(&probe.name);
                let before = job
                    .flow
                    .nodes
                    .iter()
                    .filter(|node| node.name != probe.name && upstream.contains(node.name.as_str()));
                let flow = Flow { nodes: before.cloned().chain([probe.clone()]).collect(), ..job.flow.clone() };
                let compiled = engine.check(&Job { flow, ..(*job).clone() }, mode, control)?;
                let ty = |index| compiled.columns(&port)?.get(&name(index)).cloned();
                Ok(texts.into_iter().enumerate().filter_map(|(index, text)| Some((text, ty(index)?))).collect())
            }
        });
    }
}
