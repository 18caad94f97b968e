//! Finds the objects whose keys are ids and not the names of fields, so that their entries become rows.

use crate::authoring::row_reader::{RowReader, Rows};
use crate::compile::Job;
use crate::diagnostics::Result;
use crate::flow::{Edit, Port};
use crate::formats::Format;
use crate::nodes::common::paths;
use crate::nodes::kinds::flatten::{self, FlattenConfig};
use crate::nodes::kinds::source::SourceConfig;
use crate::value::{Fields, Type, quote_path};

/// From this many values that are alike, an object is taken for a list even if its keys are words.
const MANY_KEYS: usize = 8;

pub fn is_keyed_by_id(fields: &Fields) -> bool {
    let Some((_, first)) = fields.get_index(0) else { return false };
    let have_digits = fields.names().all(|name| name.contains(|ch: char| ch.is_ascii_digit()));
    let are_numbers = fields.names().all(|name| name.starts_with(|ch: char| ch.is_ascii_digit()));
    if let Type::Struct(first) = first {
        // XML's attributes and MongoDB's types make unrelated fields look alike.
        let is_shared = |name: &&str| first.get(name).is_some() && !name.starts_with(['@', '$']);
        let is_alike = |ty: &Type| match ty {
            Type::Struct(other) => other.names().filter(is_shared).count() * 2 > other.len().min(first.len()),
            other => *other == Type::Null,
        };
        let has_ids = are_numbers || have_digits && fields.len() > 1 || fields.len() >= MANY_KEYS;
        return has_ids && fields.iter().all(|(_, ty)| is_alike(ty));
    }
    let has_one_type = fields.iter().try_fold(Type::Null, |common, (_, ty)| common.common(ty)).is_some();
    has_one_type && fields.len() > 1 && are_numbers
}

/// The edit that makes a row of each entry of a JSON document, unless the source already says where its rows are.
pub(super) fn entries_as_rows(job: &Job, source: &str) -> Option<Edit> {
    let node = job.flow.node(source)?;
    let is_json = paths::format(SourceConfig::FORMAT.get(node), paths::written(node)) == Some(Format::Json);
    let is_unused = job.flow.nodes.iter().flat_map(|node| &node.inputs).all(|input| input.node != source);
    if !is_json || !is_unused || SourceConfig::RECORDS.is_written(node) {
        return None;
    }
    Some(SourceConfig::RECORDS.edit(source, "*"))
}

/// Compiles a flow so that the source reads each object that is keyed by id as a map. A Flatten of its entries asks the
/// reader for that, here as in the finished flow. Maps can hold further such objects, so this repeats.
pub(super) fn compile_with_maps(reader: &impl RowReader, job: &Job, source: &str) -> Result<Rows> {
    let port = Port::main(source);
    let mut job = job.clone();
    let mut requested: Vec<Vec<String>> = Vec::new();
    loop {
        let input = reader.open(&job, &port)?;
        let mut found = Vec::new();
        for (name, ty) in input.columns().iter() {
            find(ty, vec![name.to_owned()], &[], &mut found);
        }
        found.retain(|unroll| !requested.contains(unroll));
        if found.is_empty() {
            return Ok(input);
        }
        for unroll in found {
            let mut node = flatten::KIND.node(&job.flow.unused_name(flatten::KIND.name));
            node.inputs.push(port.clone());
            FlattenConfig::UNROLL.set(&mut node, unroll.clone());
            job.flow.nodes.push(node);
            requested.push(unroll);
        }
    }
}

/// Collects, for each object that is keyed by id, the lines that unroll the maps above it and then the object itself.
fn find(ty: &Type, path: Vec<String>, maps_above: &[String], found: &mut Vec<Vec<String>>) {
    let with_own_line = || [maps_above, &[format!("{}.*", quote_path(&path))]].concat();
    match ty.innermost() {
        Type::Struct(fields) if is_keyed_by_id(fields) => found.push(with_own_line()),
        Type::Struct(fields) => {
            for (name, ty) in fields.iter() {
                find(ty, [&path[..], &[name.to_owned()]].concat(), maps_above, found);
            }
        }
        map @ Type::Map(_) => find(&map.element(), path.clone(), &with_own_line(), found),
        _ => {}
    }
}
