//! "Flatten everything": a linked table for each array, as ordinary nodes.

use std::path::Path;

use super::insert::{InsertAt, add, flatten, mapping_lines, output_path, plain_name};
use crate::diagnostics::messages;
use crate::flow::{Edit, Flow, Node, Port};
use crate::value::{Fields, Type, quote_name, quote_path};

/// The plain values and the arrays in a value, without looking inside the arrays.
fn take_apart(path: Vec<String>, ty: &Type, values: &mut Vec<Vec<String>>, arrays: &mut Vec<(Vec<String>, Type)>) {
    match ty {
        Type::Struct(fields) if !fields.is_empty() => {
            fields
                .iter()
                .for_each(|(name, ty)| take_apart([&path[..], &[name.to_owned()]].concat(), ty, values, arrays));
        }
        Type::Array(_) | Type::Map(_) => arrays.push((path, ty.clone())),
        _ => values.push(path),
    }
}

/// The id that the rows have in the data. Below the first table, a path starts with the element's name.
fn own_id(values: &[Vec<String>], is_first: bool) -> Option<&[String]> {
    let is_id = |name: &str| name.trim_start_matches(['_', '@']).eq_ignore_ascii_case("id");
    values.iter().map(Vec::as_slice).find(|path| matches!(&path[usize::from(!is_first)..], [name] if is_id(name)))
}

/// A table for a source's rows and one for each array in them, each with a sink. They are linked by row numbers and
/// positions, since an id may be missing or repeated. A child table has its parents' ids as well.
pub fn flatten_everything(flow: &Flow, folder: &Path, source: &str, columns: &Fields) -> Vec<Edit> {
    let mut tables = Tables { flow: flow.clone(), folder, edits: vec![] };
    let numbered =
        flow.node(source).and_then(|node| node.settings.get("row_column")?.as_str()).filter(|name| !name.is_empty());
    let key = numbered.map_or_else(|| columns.unused_name(&format!("{source}_row")), str::to_owned);
    tables.apply(vec![Edit::Configure {
        node: source.into(),
        setting: "row_column".into(),
        value: key.clone().into(),
    }]);
    let (mut values, mut arrays) = (vec![], vec![]);
    columns
        .iter()
        .filter(|(name, _)| *name != key)
        .for_each(|(name, ty)| take_apart(vec![name.to_owned()], ty, &mut values, &mut arrays));
    tables.table(source, source, source, &[key], &values, arrays);
    let moves = tables.flow.tidy_layout().into_iter().map(|(name, position)| Edit::Move(name, position));
    tables.edits.into_iter().chain(moves).collect()
}

struct Tables<'a> {
    /// The flow with the edits so far.
    flow: Flow,
    folder: &'a Path,
    edits: Vec<Edit>,
}

impl Tables<'_> {
    fn apply(&mut self, edits: Vec<Edit>) {
        self.edits.extend(edits.into_iter().filter(|edit| self.flow.apply(edit.clone()).is_ok()));
    }

    fn branch(&mut self, from: &str, node: Node) -> String {
        let (edits, name) = add(&self.flow, self.folder, node, InsertAt::Branch(Port::main(from)));
        self.apply(edits);
        name
    }

    fn table(
        &mut self,
        from: &str,
        stem: &str,
        rows_name: &str,
        keys: &[String],
        values: &[Vec<String>],
        arrays: Vec<(Vec<String>, Type)>,
    ) {
        let key_lines = |keys: &[String]| keys.iter().map(|key| quote_name(key).into_owned()).collect::<Vec<_>>();
        let sink = Node::new(&format!("{from}_csv"), "sink").with("path", output_path(&self.flow, self.folder, stem));
        self.branch(from, sink.with("columns", [key_lines(keys), mapping_lines(values, keys)].concat()));
        let is_first = keys.len() == 1;
        let (mut keys, mut carried) = (keys.to_vec(), key_lines(keys));
        if let Some(id) = own_id(values, is_first) {
            let name = messages::unused_name(&format!("{rows_name}_id"), |name| keys.iter().any(|key| key == name));
            carried.push(format!("{} = {}", quote_name(&name), quote_path(id)));
            keys.push(name);
        }
        for (path, ty) in arrays {
            // Below the first table, a path starts with the element's name, which the stem has already.
            let own = plain_name(&path[usize::from(!is_first && path.len() > 1)..].join("_"));
            let position = messages::unused_name(&format!("{own}_position"), |name| keys.iter().any(|key| key == name));
            let keys = [&keys, std::slice::from_ref(&position)].concat();
            let element = messages::unused_name(&path[path.len() - 1], |name| keys.iter().any(|key| key == name));
            let added =
                [quote_name(&position).into_owned(), format!("{} = {}", quote_name(&element), quote_path(&path))];
            let columns = [&carried[..], &added].concat();
            let flatten =
                flatten(&path, &ty).with("root", quote_path(&path)).with("position", position).with("columns", columns);
            let name = self.branch(from, flatten);
            let (mut values, mut arrays) = (vec![], vec![]);
            take_apart(vec![element], &ty.element(), &mut values, &mut arrays);
            self.table(&name, &format!("{stem}_{own}"), &own, &keys, &values, arrays);
        }
    }
}
