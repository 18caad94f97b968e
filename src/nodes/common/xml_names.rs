//! Adapts the names of columns and fields to XML.

use crate::diagnostics::{Result, messages};
use crate::expr::ExprContext;
use crate::formats::write::is_xml_name;
use crate::nodes::BuildContext;
use crate::plan::RelationId;
use crate::value::words::singular;
use crate::value::{Fields, Type, quote_name};

pub fn needs_adapting(columns: &Fields) -> bool {
    members(columns, "").is_some()
}

pub fn adapt(context: &mut BuildContext, rows: RelationId) -> Result<RelationId> {
    let Some(lines) = members(&context.columns(rows), "") else { return Ok(rows) };
    let mut columns = Vec::new();
    for line in lines {
        columns.extend(context.values(&line, rows, ExprContext::Row)?);
    }
    Ok(context.select(rows, columns))
}

/// `name = value` for each field, or `None` if none changes. `owner` is what is written before a field to read it.
fn members(fields: &Fields, owner: &str) -> Option<Vec<String>> {
    let mut is_changed = false;
    let mut names: Vec<String> = Vec::new();
    let mut members = Vec::new();
    for (name, ty) in fields.iter() {
        let is_taken = |new: &str| new != name && fields.get(new).is_some() || names.iter().any(|it| it == new);
        let element = messages::unused_name(&element_name(name), is_taken);
        let value = format!("{owner}{}", quote_name(name));
        let mut adapted = adapted(&value, ty);
        let item = singular(&element);
        if matches!(ty, Type::Array(_)) && item != element {
            let items = adapted.unwrap_or_else(|| value.clone());
            adapted = Some(unless_null(&value, &format!("{} = {items}", quote_name(&item))));
        }
        is_changed |= adapted.is_some() || element != name;
        members.push(format!("{} = {}", quote_name(&element), adapted.unwrap_or(value)));
        names.push(element);
    }
    is_changed.then_some(members)
}

/// The expression for a value whose inner names are adapted, or `None` if none changes.
fn adapted(value: &str, ty: &Type) -> Option<String> {
    match ty {
        Type::Struct(fields) => Some(unless_null(value, &members(fields, &format!("{value}."))?.join(", "))),
        Type::Array(element) => Some(format!("map({value}, {})", adapted("#item", element)?)),
        _ => None,
    }
}

fn unless_null(value: &str, members: &str) -> String {
    format!("iif(isNull({value}), null, @({members}))")
}

/// The name itself if XML can hold it, and otherwise its letters and digits with `_` between them.
fn element_name(name: &str) -> String {
    if is_xml_name(name) {
        return name.to_owned();
    }
    let is_kept = |ch: char| ch != ':' && is_xml_name(&format!("_{ch}"));
    let parts: Vec<&str> = name.split(|ch| !is_kept(ch)).filter(|part| !part.is_empty()).collect();
    let joined = parts.join("_");
    if is_xml_name(&joined) { joined } else { format!("_{joined}") }
}
