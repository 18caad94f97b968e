//! Carries the tables of newly written sheets into an existing workbook.

use std::io;

use super::package::{Archive, Part, RELATIONSHIP_KINDS, attachments_part, read_part, target_part};
use super::results::FormulaOwner;
use super::tables::{TablePart, TakenNames};
use crate::diagnostics::messages;

const CONTENT_TYPE: &str = "application/vnd.openxmlformats-officedocument.spreadsheetml.table+xml";

/// The tables on a sheet, each with the name of its part.
pub fn tables_on(zip: &mut Archive, sheet_part: &str) -> io::Result<Vec<(String, TablePart)>> {
    let list = attachments_part(sheet_part);
    let mut tables = Vec::new();
    if zip.index_for_name(&list).is_some() {
        for attachment in read_part(zip, &list)?.elements(&["*"])? {
            if attachment.attribute("Type").is_some_and(|kind| kind.ends_with("/table")) {
                let part = target_part(&attachment);
                let table = TablePart(read_part(zip, &part)?);
                tables.push((part, table));
            }
        }
    }
    Ok(tables)
}

/// Refuses to take columns from a table that other parts of the workbook refer to. Excel calls a workbook corrupt if a
/// formula names a column that is not there.
pub fn check_references(
    types: &Part,
    formulas: &[FormulaOwner],
    old: &TablePart,
    new: Option<&TablePart>,
) -> io::Result<()> {
    let name = old.name()?;
    let old_columns = old.columns()?;
    let new_columns = new.map_or(Ok(vec![]), TablePart::columns)?;
    let lacks_column = old_columns.iter().any(|column| !new_columns.contains(column));
    let has_pivot_tables = types.xml.contains("pivotCacheDefinition");
    let user = if lacks_column && formulas.iter().any(|owner| owner.uses_table(&name, new.is_none())) {
        "a formula"
    } else if !new_columns.starts_with(&old_columns) && types.xml.contains("slicerCache") {
        // A slicer knows its column by position.
        "a slicer"
    } else if new.is_none() && has_pivot_tables {
        "a pivot table"
    } else {
        return Ok(());
    };
    Err(io::Error::other(format!("{user} may use its table {name}, and the new rows do not have all of its columns")))
}

/// Gives new tables their ids, names and parts, all of which must be unique in the workbook.
pub struct TableRegistry {
    names: TakenNames,
    last_id: u64,
}

impl TableRegistry {
    pub fn of(zip: &mut Archive, workbook: &Part, types: &Part) -> io::Result<Self> {
        let mut registry = Self { names: TakenNames::default(), last_id: 0 };
        for name in workbook.elements(&["definedNames", "definedName"])? {
            registry.names.insert(&name.attribute("name").unwrap_or_default());
        }
        for entry in types.elements(&["*"])? {
            if entry.attribute("ContentType").as_deref() == Some(CONTENT_TYPE)
                && let Some(part) = entry.attribute("PartName")
            {
                let table = TablePart(read_part(zip, part.trim_start_matches('/'))?);
                registry.names.insert(&table.name()?);
                registry.names.insert(&table.attribute("name")?);
                registry.last_id = registry.last_id.max(table.attribute("id")?.parse().unwrap_or(0));
            }
        }
        Ok(registry)
    }

    /// Registers the table of a sheet that had none, and returns the name of its part.
    pub fn add(&mut self, table: &mut TablePart, sheet: &str, types: &mut Part) -> io::Result<String> {
        self.last_id += 1;
        table.set_attribute("id", &self.last_id.to_string())?;
        table.rename(&self.names.claim(sheet))?;
        let wanted = format!("xl/tables/table{}", self.last_id);
        let part = messages::unused_name(&wanted, |stem| types.xml.contains(&format!("/{stem}.xml"))) + ".xml";
        types.append(&[], &format!(r#"<Override PartName="/{part}" ContentType="{CONTENT_TYPE}"/>"#))?;
        Ok(part)
    }
}

/// The list of attachments of a new sheet, which knows its table as `rId1`.
pub fn attachments_with(table_part: &str) -> String {
    let target = quick_xml::escape::escape(table_part);
    let link = format!(r#"<Relationship Id="rId1" Type="{RELATIONSHIP_KINDS}/table" Target="/{target}"/>"#);
    format!(
        r#"<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{link}</Relationships>"#
    )
}
