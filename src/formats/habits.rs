//! What the readers detect about a source's first file, for engines that have to be told.

use std::io::Read;

use encoding_rs::{Encoding, UTF_8};

use super::{Format, Source, delimited, excel, json};
use crate::error::Result;
use crate::tally::{Findings, NoteKind};

#[derive(Default)]
pub struct Habits {
    /// `None` is UTF-8.
    pub encoding: Option<&'static Encoding>,
    pub json: JsonForm,
    pub delimiter: String,
    pub has_decimal_commas: bool,
    /// A space follows each delimiter.
    pub is_spaced: bool,
    pub has_header: bool,
    /// The columns, in the file's order.
    pub names: Vec<String>,
    /// Before the header, or else the first row.
    pub rows_above: usize,
    /// A sheet's first cell below its titles, where it has any.
    pub corner: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum JsonForm {
    #[default]
    Lines,
    Array,
    Document,
    /// Documents of several lines, one after another.
    Several,
}

impl Source {
    /// `findings` are those of reading it, which is when an encoding shows.
    pub fn habits(&self, findings: &Findings) -> Result<Habits> {
        let Some(input) = self.first_input(self.format, 1 << 20) else { return Ok(Habits::default()) };
        let mut start = Vec::new();
        input.bytes()?.take(3).read_to_end(&mut start).map_err(|error| input.file.unreadable(error))?;
        let noted = findings.notes().filter(|(kind, _)| *kind == NoteKind::Encoding);
        let guessed = noted.filter_map(|(_, note)| Encoding::for_label(note.rsplit(' ').next()?.as_bytes())).next();
        let encoding = Encoding::for_bom(&start).map(|(encoding, _)| encoding).or(self.options.encoding).or(guessed);
        let habits = match self.format {
            Format::Json => Habits { json: json::form(&input)?, ..Habits::default() },
            Format::Delimited => delimited::habits(&input)?,
            Format::Excel => excel::habits(&input)?,
            Format::Xml | Format::Parquet => Habits::default(),
        };
        Ok(Habits { encoding: encoding.filter(|encoding| *encoding != UTF_8), ..habits })
    }
}
