//! Excel tables, which give a sheet its filter buttons and let formulas name its columns.

use std::collections::HashSet;
use std::io;

use super::ROWS_NAME;
use super::package::Part;
use crate::diagnostics::messages::{self, quoted};
use crate::value::Fields;

const MAX_HEADER_CHARACTERS: usize = 255;

/// Why these columns cannot be a table's, if they cannot. Excel calls a workbook with such a table corrupt.
pub fn table_obstacle(columns: &Fields) -> Option<String> {
    let mut seen = HashSet::new();
    for name in columns.names() {
        let problem = if name.trim().is_empty() {
            "is blank"
        } else if name.encode_utf16().count() > MAX_HEADER_CHARACTERS {
            "has more than 255 characters"
        } else if name.contains(|ch: char| ch.is_control() || matches!(ch, '\u{fffe}' | '\u{ffff}')) {
            "has a line break or a control character"
        } else if !seen.insert(name.to_lowercase().to_uppercase()) {
            "differs from another only in case"
        } else {
            continue;
        };
        return Some(format!("the name {} {problem}", quoted(name)));
    }
    None
}

/// The names that a workbook's tables and defined names have taken. Excel compares them without regard to case.
#[derive(Default)]
pub struct TakenNames(HashSet<String>);

impl TakenNames {
    pub fn insert(&mut self, name: &str) {
        self.0.insert(name.to_uppercase());
    }

    /// Takes a valid, unused name for the table on a sheet.
    pub fn claim(&mut self, sheet: &str) -> String {
        let is_allowed = |ch: char| ch.is_ascii_digit() || ch.is_alphabetic() && ch.len_utf16() == 1;
        let mut name: String = sheet.chars().map(|ch| if is_allowed(ch) { ch } else { '_' }).collect();
        if name.starts_with(|ch: char| ch.is_ascii_digit()) || is_reserved(&name.to_uppercase()) {
            name.insert_str(0, "Table_");
        }
        let name = messages::unused_name(&name, |name| self.0.contains(&name.to_uppercase()));
        self.insert(&name);
        name
    }
}

/// Whether a formula could read a name as a boolean, or as a cell's address in the style `Q1` or `R1C1`, or whether it
/// may be needed to record a sheet's rows.
fn is_reserved(name: &str) -> bool {
    let letters = name.trim_end_matches(|ch: char| ch.is_ascii_digit());
    let is_a1 = letters.len() <= 3 && letters.len() < name.len();
    let after_axes = name.trim_start_matches(['R', 'C']);
    let is_r1c1 = matches!(name, "R" | "C" | "RC")
        || name.starts_with(['R', 'C']) && after_axes.starts_with(|ch: char| ch.is_ascii_digit());
    is_a1 || is_r1c1 || matches!(name, "TRUE" | "FALSE") || name.starts_with(&ROWS_NAME.to_uppercase())
}

/// The part of a workbook that defines one table.
pub struct TablePart(pub Part);

impl TablePart {
    pub fn attribute(&self, name: &str) -> io::Result<String> {
        Ok(self.0.first(&[])?.attribute(name).unwrap_or_default())
    }

    pub fn name(&self) -> io::Result<String> {
        self.attribute("displayName")
    }

    pub fn set_attribute(&mut self, name: &str, value: &str) -> io::Result<()> {
        self.0.set_attribute(&self.0.first(&[])?, name, value);
        Ok(())
    }

    pub fn rename(&mut self, name: &str) -> io::Result<()> {
        self.set_attribute("name", name)?;
        self.set_attribute("displayName", name)
    }

    /// The names of the columns in upper case, since formulas ignore their case.
    pub fn columns(&self) -> io::Result<Vec<String>> {
        let columns = self.0.elements(&["tableColumns", "tableColumn"])?;
        Ok(columns.iter().map(|column| column.attribute("name").unwrap_or_default().to_uppercase()).collect())
    }

    /// Whether it starts in the first cell and has only values: no formulas, no totals row and no query behind it.
    pub fn is_plain(&self) -> io::Result<bool> {
        Ok(self.attribute("ref")?.starts_with("A1:")
            && matches!(self.attribute("totalsRowCount")?.as_str(), "" | "0")
            && matches!(self.attribute("tableType")?.as_str(), "" | "worksheet")
            && self.0.elements(&["tableColumns", "tableColumn", "calculatedColumnFormula"])?.is_empty())
    }

    /// Takes the name, the id and the style of the table that this one replaces.
    pub fn inherit(&mut self, old: &Self) -> io::Result<()> {
        self.rename(&old.name()?)?;
        self.set_attribute("id", &old.attribute("id")?)?;
        if let Some(style) = old.0.elements(&["tableStyleInfo"])?.first() {
            self.0.remove(&["tableStyleInfo"], |_, _| true)?;
            self.0.append(&[], old.0.text(style))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_is_named_after_its_sheet_as_far_as_excel_allows() {
        let mut names = TakenNames::default();
        let sheets = ["Sheet1", "R&D", "r d", "Q1", "2024", "r", "R1C1", "true", "Jan", "Größe"];
        let expected = "Sheet1 R_D r_d_2 Table_Q1 Table_2024 Table_r Table_R1C1 Table_true Jan Größe";
        assert_eq!(sheets.map(|sheet| names.claim(sheet)).join(" "), expected);
        assert_eq!(names.claim("Flowmill rows 1"), "Table_Flowmill_rows_1");
    }

    #[test]
    fn names_that_are_equal_in_either_case_are_an_obstacle() {
        for names in [["STRAẞE", "straße"], ["\u{2126}", "ω"], ["σ", "ς"]] {
            let columns = names.into_iter().map(|name| (name.to_owned(), crate::value::Type::Long)).collect();
            assert!(table_obstacle(&columns).is_some(), "{names:?}");
        }
    }
}
