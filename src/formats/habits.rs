//! What the readers detect about a source's files, for engines that have to be told.

use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};

use super::files::InputFile;
use super::{Format, Source, delimited, excel, json};
use crate::error::Result;
use crate::tally::{Findings, NoteKind};

#[derive(Default, PartialEq)]
pub struct Habits {
    /// `None` is UTF-8.
    pub encoding: Option<&'static Encoding>,
    pub json: JsonForm,
    /// For each name on the way to the records, whether its value is an array.
    pub arrays_on_the_way: Vec<bool>,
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
    pub fn has_line(&self, mut test: impl FnMut(&[u8]) -> bool) -> Result<bool> {
        for input in self.files.iter().map(|file| self.input(file, 0)) {
            for line in BufReader::new(input.text(input.bytes()?, None)).split(b'\n') {
                if test(&line.map_err(|error| input.file.unreadable(error))?) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    pub fn has_crlf_in_quotes(&self, quote: u8, delimiter: &str) -> Result<bool> {
        let mut is_inside = false;
        self.has_line(|line| {
            for place in memchr::memchr_iter(quote, line) {
                let before = &line[..place];
                is_inside =
                    !is_inside && (place == 0 || before.ends_with(delimiter.as_bytes()) || before.ends_with(&[quote]));
            }
            is_inside && line.ends_with(b"\r")
        })
    }

    /// `findings` are those of reading it, which is when an encoding shows. `None` if its files differ.
    pub fn habits(&self, findings: &Findings) -> Result<Option<Habits>> {
        let noted = findings.notes().filter(|(kind, _)| *kind == NoteKind::Encoding);
        let guessed = noted.filter_map(|(_, note)| Encoding::for_label(note.rsplit(' ').next()?.as_bytes())).next();
        let of_file = |file: &Arc<InputFile>| {
            let input = self.input(file, 1 << 20);
            let mut start = Vec::new();
            input.bytes()?.take(3).read_to_end(&mut start).map_err(|error| file.unreadable(error))?;
            let encoding =
                Encoding::for_bom(&start).map(|(encoding, _)| encoding).or(self.options.encoding).or(guessed);
            let habits = match self.format {
                Format::Json => json::habits(&input)?,
                Format::Delimited => delimited::habits(&input)?,
                Format::Excel => excel::habits(&input)?,
                Format::Xml | Format::Parquet => Habits::default(),
            };
            Ok(Habits { encoding: encoding.filter(|encoding| *encoding != UTF_8), ..habits })
        };
        let mut all = self.files.iter().map(of_file).collect::<Result<Vec<_>>>()?;
        all.dedup();
        // An array and a document are read alike by whatever reads a whole file.
        all.dedup_by(|a, b| {
            [a.json, b.json].iter().all(|form| matches!(form, JsonForm::Array | JsonForm::Document))
                && self.options.records.is_empty()
        });
        Ok(Some(all.pop().unwrap_or_default()).filter(|_| all.is_empty()))
    }
}
