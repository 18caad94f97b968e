//! Merges newly written sheets into an existing workbook.
//!
//! An .xlsx file is a zip archive of XML parts. The other sheets' parts are copied byte for byte, except that outdated
//! formula results are removed. Only the parts that list sheets and styles are edited.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;

use quick_xml::escape::escape;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::merge_tables::{self, TableRegistry, tables_on};
use super::package::{
    Archive, Element, Part, RELATIONSHIP_KINDS, attachments_part, options_for, read_part, target_part, unexpected,
};
use super::results::{self, FormulaOwner};
use super::{HEADER_NAME, ROWS_NAME};
use crate::diagnostics::messages;

const WORKBOOK: &str = "xl/workbook.xml";
const RELATIONSHIPS: &str = "xl/_rels/workbook.xml.rels";
const CONTENT_TYPES: &str = "[Content_Types].xml";
const STYLES: &str = "xl/styles.xml";
const CALCULATION_CHAIN: &str = "calcChain.xml";

/// The children of a workbook's root that come before `calcPr`, in the order that the format requires.
const WORKBOOK_ORDER: [&str; 4] = ["sheets", "functionGroups", "externalReferences", "definedNames"];

/// An .xlsx file, opened as the zip archive that it is.
pub struct XlsxPackage {
    zip: Archive,
    workbook: Part,
    relationships: Part,
}

impl XlsxPackage {
    /// Opens a workbook. Returns `None` if there is no such file, or if the file is not a workbook of any kind.
    pub fn open(path: &Path) -> io::Result<Option<Self>> {
        let mut file = match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => BufReader::new(file?),
        };
        match file.fill_buf()? {
            [b'P', b'K', ..] => {}
            [0xd0, 0xcf, ..] => return Err(io::Error::other("it has a password, or is in the old format")),
            _ => return Ok(None),
        }
        let mut zip = ZipArchive::new(file)?;
        let workbook = read_part(&mut zip, WORKBOOK)?;
        let relationships = read_part(&mut zip, RELATIONSHIPS)?;
        Ok(Some(Self { zip, workbook, relationships }))
    }

    pub fn sheet_names(&self) -> io::Result<Vec<String>> {
        let elements = self.workbook.elements(&["*", "*"])?;
        let sheets = elements.iter().filter(|element| element.attribute("sheetId").is_some());
        Ok(sheets.filter_map(|sheet| sheet.attribute("name")).collect())
    }

    /// The name of a sheet's part.
    fn part_of(&self, name: &str) -> io::Result<Option<String>> {
        let is_named = |own: String| own.to_lowercase() == name.to_lowercase();
        let sheets = self.workbook.elements(&["sheets", "sheet"])?;
        let Some(sheet) = sheets.iter().find(|sheet| sheet.attribute("name").is_some_and(is_named)) else {
            return Ok(None);
        };
        let relationships = self.relationships.elements(&["*"])?;
        let own = relationships.iter().find(|element| element.attribute("Id") == sheet.attribute("id"));
        let worksheet =
            own.filter(|element| element.attribute("Type").is_some_and(|kind| kind.ends_with("/worksheet")));
        let target = worksheet.and_then(|element| element.attribute("Target"));
        let target = target.ok_or_else(|| io::Error::other(format!("its sheet {name} is not a worksheet")))?;
        Ok(Some(target.strip_prefix('/').map_or_else(|| format!("xl/{target}"), str::to_owned)))
    }

    /// Writes this workbook with the sheets of `new`. Each replaces the sheet with its name, or else is added at the
    /// end.
    pub fn merge(mut self, mut new: Self, out: File) -> io::Result<()> {
        self.check_is_supported()?;
        let mut styles = read_part(&mut self.zip, STYLES)?;
        let mut types = read_part(&mut self.zip, CONTENT_TYPES)?;
        let style_indexes = add_styles(&mut styles, &read_part(&mut new.zip, STYLES)?)?;
        let formulas = self.formulas_outside(&new.sheet_names()?)?;
        let mut replaced = Vec::new();
        let mut registry = TableRegistry::of(&mut self.zip, &self.workbook, &types)?;
        let mut added = BTreeMap::new();
        let mut omitted = HashSet::from([format!("xl/{CALCULATION_CHAIN}")]);
        let mut sheets = BTreeMap::new();
        for name in new.sheet_names()? {
            let part = match self.part_of(&name)? {
                Some(part) => {
                    omitted.extend([self.check_attachments(&name, &part)?, part.clone()]);
                    part
                }
                None => self.add_sheet(&name, &mut types)?,
            };
            self.define_row_names(&name, &part, &new.workbook)?;
            replaced.push(FormulaOwner::replaced_sheet(&name));
            let new_part = new.part_of(&name)?.ok_or_else(|| unexpected("sheet"))?;
            let new_table = tables_on(&mut new.zip, &new_part)?.pop().map(|(_, table)| table);
            let old_table = tables_on(&mut self.zip, &part)?.pop();
            if let Some((old_part, old)) = &old_table {
                merge_tables::check_references(&types, &formulas, old, new_table.as_ref())?;
                replaced.push(FormulaOwner::defined_name(&old.name()?, ""));
                omitted.insert(old_part.clone());
                if new_table.is_none() {
                    types.remove(&["*"], |entry, _| entry.attribute("PartName") == Some(format!("/{old_part}")))?;
                }
            }
            if let Some(mut table) = new_table {
                let table_part = match old_table {
                    Some((old_part, old)) => table.inherit(&old).map(|()| old_part)?,
                    None => registry.add(&mut table, &name, &mut types)?,
                };
                added.insert(attachments_part(&part), merge_tables::attachments_with(&table_part));
                added.insert(table_part, table.0.xml);
            }
            sheets.insert(part, new_part);
        }
        let outdated = results::outdated(replaced, formulas);
        // Formulas on other sheets may use the new cells, and the chain lists formulas that are gone.
        self.workbook.ensure_child("calcPr", &WORKBOOK_ORDER)?;
        self.workbook.set_attribute(&self.workbook.first(&["calcPr"])?, "fullCalcOnLoad", "1");
        for part in [&mut self.relationships, &mut types] {
            part.remove(&["*"], |_, text| text.contains(CALCULATION_CHAIN))?;
        }

        let edited = HashMap::from([
            (WORKBOOK, self.workbook),
            (RELATIONSHIPS, self.relationships),
            (STYLES, styles),
            (CONTENT_TYPES, types),
        ]);
        let mut out = ZipWriter::new(BufWriter::new(out));
        for index in 0..self.zip.len() {
            let name = self.zip.by_index_raw(index)?.name()?.into_owned();
            if let Some(part) = edited.get(name.as_str()) {
                out.start_file(name, SimpleFileOptions::default())?;
                out.write_all(part.xml.as_bytes())?;
            } else if outdated.contains(&name) {
                let sheet = self.zip.by_index(index)?;
                out.start_file(name, options_for(sheet.size()))?;
                results::copy_without_results(sheet, &mut out)?;
            } else if !omitted.contains(&name) {
                out.raw_copy_file(self.zip.by_index_raw(index)?)?;
            }
        }
        for (part, xml) in added {
            out.start_file(part, SimpleFileOptions::default())?;
            out.write_all(xml.as_bytes())?;
        }
        for (part, new_part) in sheets {
            let sheet = new.zip.by_name(&new_part)?;
            out.start_file(part, options_for(sheet.size()))?;
            copy_sheet(sheet, &style_indexes, &mut out)?;
        }
        out.finish()?.flush()
    }

    fn check_is_supported(&self) -> io::Result<()> {
        let date_1904 =
            self.workbook.elements(&["workbookPr"])?.iter().find_map(|element| element.attribute("date1904"));
        if matches!(date_1904.as_deref(), Some("1" | "true")) {
            return Err(io::Error::other("it counts its dates from 1904"));
        }
        if !self.workbook.xml.contains("xmlns=\"http://schemas.openxmlformats.org/spreadsheetml/2006/main\"") {
            return Err(unexpected("list of sheets"));
        }
        Ok(())
    }

    /// The formulas of the defined names, and of the sheets that are not `replaced`.
    fn formulas_outside(&mut self, replaced: &[String]) -> io::Result<Vec<FormulaOwner>> {
        let mut others = Vec::new();
        for name in self.sheet_names()? {
            let is_replaced = replaced.iter().any(|other| other.to_lowercase() == name.to_lowercase());
            // A sheet that is only a chart has no part with cells.
            if !is_replaced && let Ok(Some(part)) = self.part_of(&name) {
                others.push(FormulaOwner::sheet(&name, &part, self.zip.by_name(&part)?)?);
            }
        }
        for name in self.workbook.elements(&["definedNames", "definedName"])? {
            others.push(FormulaOwner::defined_name(
                &name.attribute("name").unwrap_or_default(),
                self.workbook.text(&name),
            ));
        }
        Ok(others)
    }

    /// Refuses to replace a sheet that has more on it than cells and one plain table. Returns the name of the part that
    /// lists its attachments.
    fn check_attachments(&mut self, sheet: &str, part: &str) -> io::Result<String> {
        for (index, (_, table)) in tables_on(&mut self.zip, part)?.iter().enumerate() {
            if index > 0 || !table.is_plain()? {
                return Err(io::Error::other(format!(
                    "its sheet {sheet} has a table with formulas, totals or a query, or one that does not start in A1, so it is not replaced"
                )));
            }
        }
        let list = attachments_part(part);
        if self.zip.index_for_name(&list).is_some() {
            let attachments = read_part(&mut self.zip, &list)?.elements(&["*"])?;
            if !attachments.iter().all(|attachment| self.is_replaceable(attachment)) {
                return Err(io::Error::other(format!(
                    "its sheet {sheet} has a chart, a pivot table, a picture or comments, so it is not replaced"
                )));
            }
        }
        Ok(list)
    }

    /// Whether an attachment may be dropped along with the sheet's cells.
    fn is_replaceable(&mut self, attachment: &Element) -> bool {
        match attachment.attribute("Type").unwrap_or_default().rsplit('/').next() {
            Some("hyperlink" | "printerSettings" | "table") => true,
            // LibreOffice saves an empty drawing with a filter.
            Some("drawing") => {
                let drawing = read_part(&mut self.zip, &target_part(attachment));
                drawing.and_then(|drawing| drawing.elements(&["*"])).is_ok_and(|shapes| shapes.is_empty())
            }
            _ => false,
        }
    }

    /// Registers a new sheet, and returns the name of its part.
    fn add_sheet(&mut self, name: &str, types: &mut Part) -> io::Result<String> {
        let numbers = self.workbook.elements(&["sheets", "sheet"])?;
        let number =
            numbers.iter().filter_map(|element| element.attribute("sheetId")?.parse::<u64>().ok()).max().unwrap_or(0)
                + 1;
        let stem = messages::unused_name(&format!("sheet{number}"), |stem| {
            self.relationships.xml.contains(&format!("{stem}.xml"))
                || self.relationships.xml.contains(&format!("\"{stem}\""))
        });
        let target = format!("worksheets/{stem}.xml");
        let name = escape(name);
        let sheet =
            format!(r#"<sheet xmlns:r="{RELATIONSHIP_KINDS}" name="{name}" sheetId="{number}" r:id="{stem}"/>"#);
        self.workbook.append(&["sheets"], &sheet)?;
        let link = format!(r#"<Relationship Id="{stem}" Type="{RELATIONSHIP_KINDS}/worksheet" Target="{target}"/>"#);
        self.relationships.append(&[], &link)?;
        let content = "application/vnd.openxmlformats-officedocument.spreadsheetml.worksheet+xml";
        types.append(&[], &format!(r#"<Override PartName="/xl/{target}" ContentType="{content}"/>"#))?;
        Ok(format!("xl/{target}"))
    }

    /// Replaces the defined names that record a sheet's rows and its header, if the old or the new workbook has any.
    fn define_row_names(&mut self, sheet: &str, part: &str, new_workbook: &Part) -> io::Result<()> {
        const NAMES: [&str; 2] = ["definedNames", "definedName"];
        let sheet = sheet.to_lowercase();
        let starts =
            [format!(">{}!", escape(&sheet)), format!(">'{}'!", sheet.replace('\'', "''").replace('&', "&amp;"))];
        let is_own =
            |text: &str| text.contains(ROWS_NAME) && starts.iter().any(|start| text.to_lowercase().contains(start));
        self.workbook.remove(&NAMES, |_, text| is_own(text))?;
        for name in new_workbook.elements(&NAMES)?.iter().filter(|name| is_own(new_workbook.text(name))) {
            let mut name = Part { xml: new_workbook.text(name).to_owned() };
            let stem: String = part.chars().filter(char::is_ascii_digit).collect();
            let prefix = if name.xml.contains(HEADER_NAME) { HEADER_NAME } else { ROWS_NAME };
            let unused = messages::unused_name(&format!("{prefix}{stem}"), |name| self.workbook.xml.contains(name));
            name.set_attribute(&name.first(&[])?, "name", &unused);
            self.workbook.ensure_child(NAMES[0], &WORKBOOK_ORDER)?;
            self.workbook.append(&NAMES[..1], &name.xml)?;
        }
        // The format has no empty list of names.
        self.workbook.remove(&NAMES[..1], |_, text| !text.contains("<definedName "))
    }
}

/// Adds the cell formats of `new` that `styles` lacks. Returns the index in `styles` of each format of `new`.
fn add_styles(styles: &mut Part, new: &Part) -> io::Result<Vec<usize>> {
    let new_fonts = new.elements(&["fonts", "font"])?;
    let new_formats = new.elements(&["numFmts", "numFmt"])?;
    let mut indexes = vec![0];
    for style in new.elements(&["cellXfs", "xf"])?.iter().skip(1) {
        let font = match style.attribute("fontId").and_then(|index| index.parse::<usize>().ok()) {
            Some(index @ 1..) => styles.append(&["fonts"], new.text(&new_fonts[index]))?,
            _ => 0,
        };
        let mut format = style.attribute("numFmtId").unwrap_or("0".into());
        if let Some(own) = new_formats.iter().find(|element| element.attribute("numFmtId").as_ref() == Some(&format)) {
            format = add_number_format(styles, &own.attribute("formatCode").unwrap_or_default())?;
        }
        let rest = r#"fillId="0" borderId="0" xfId="0" applyNumberFormat="1" applyFont="1""#;
        indexes.push(styles.append(&["cellXfs"], &format!(r#"<xf numFmtId="{format}" fontId="{font}" {rest}/>"#))?);
    }
    Ok(indexes)
}

/// Adds a number format unless it exists already, and returns its id.
fn add_number_format(styles: &mut Part, code: &str) -> io::Result<String> {
    const LAST_BUILT_IN: u64 = 163;
    let formats = styles.elements(&["numFmts", "numFmt"])?;
    let same = formats.iter().find(|format| format.attribute("formatCode").as_deref() == Some(code));
    if let Some(id) = same.and_then(|format| format.attribute("numFmtId")) {
        return Ok(id);
    }
    let conditional = styles.elements(&["dxfs", "dxf", "numFmt"])?;
    let taken =
        formats.iter().chain(&conditional).filter_map(|element| element.attribute("numFmtId")?.parse::<u32>().ok());
    let id = taken.map(u64::from).fold(LAST_BUILT_IN, u64::max) + 1;
    styles.ensure_child("numFmts", &[])?;
    styles.append(&["numFmts"], &format!(r#"<numFmt numFmtId="{id}" formatCode="{}"/>"#, escape(code)))?;
    Ok(id.to_string())
}

/// Copies a sheet that Flowmill wrote, renumbering its cell formats. Its strings are inline, so there is no shared
/// string table to merge.
fn copy_sheet(sheet: impl Read, style_indexes: &[usize], out: impl Write) -> io::Result<()> {
    let mut sheet = BufReader::new(sheet);
    let mut out = BufWriter::new(out);
    let mut bytes = Vec::new();
    while sheet.read_until(b'>', &mut bytes)? > 0 {
        let tag = str::from_utf8(&bytes).map_err(io::Error::other)?;
        if tag.starts_with("<c ")
            && let Some((before, rest)) = tag.split_once(" s=\"")
            && let Some((index, after)) = rest.split_once('"')
        {
            let index = index.parse().ok().and_then(|index: usize| style_indexes.get(index));
            write!(out, "{before} s=\"{}\"{after}", index.ok_or_else(|| unexpected("cell format"))?)?;
        } else if tag.starts_with("<sheetView ") {
            // Excel would type into every selected sheet at once.
            out.write_all(tag.replace(" tabSelected=\"1\"", "").as_bytes())?;
        } else {
            out.write_all(&bytes)?;
        }
        bytes.clear();
    }
    out.flush()
}
