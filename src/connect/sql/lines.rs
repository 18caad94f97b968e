//! Copies a table's rows as JSON Lines, so that its nested values are read as any other JSON is.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use crate::connect::snapshot::unwritable;
use crate::connect::{CancelToken, DatabaseConnection, Snapshot};
use crate::diagnostics::{Result, messages};
use crate::formats::Format;
use crate::value::Type;
use crate::value::print::json_key;

pub struct Lines {
    path: PathBuf,
    out: BufWriter<File>,
    names: Vec<String>,
    labels: Vec<Vec<u8>>,
    line: Vec<u8>,
    has_rows: bool,
}

impl Lines {
    pub fn new<'a>(copy: &Snapshot, columns: impl Iterator<Item = &'a str>) -> Result<Self> {
        let mut names: Vec<String> = vec![];
        columns.for_each(|wanted| {
            names.push(messages::unused_name(wanted, |name| names.iter().any(|taken| taken == name)))
        });
        let label =
            |(place, name): (usize, &String)| [vec![if place == 0 { b'{' } else { b',' }], json_key(name)].concat();
        let (path, labels) = (copy.next_path("rows.jsonl"), names.iter().enumerate().map(label).collect());
        let out = BufWriter::with_capacity(1 << 16, File::create(&path).map_err(unwritable)?);
        Ok(Self { path, out, names, labels, line: vec![], has_rows: false })
    }

    /// `value` writes the JSON of the column at a place.
    pub fn row(&mut self, watch: &CancelToken, mut value: impl FnMut(usize, &mut Vec<u8>) -> Result<()>) -> Result<()> {
        self.line.clear();
        for (place, label) in self.labels.iter().enumerate() {
            self.line.extend_from_slice(label);
            value(place, &mut self.line)?;
        }
        // In JSON a line end can only be white space.
        self.line.iter_mut().filter(|byte| matches!(byte, b'\n' | b'\r')).for_each(|byte| *byte = b' ');
        self.line.extend_from_slice(b"}\n");
        self.has_rows = true;
        watch.byte_counter.add(self.line.len() as u64);
        watch.check()?;
        self.out.write_all(&self.line).map_err(unwritable)
    }

    /// A column without a type gets that of its values.
    pub fn finish(
        mut self,
        types: Vec<Option<Type>>,
        connection: &DatabaseConnection,
        copy: &mut Snapshot,
    ) -> Result<()> {
        self.out.flush().map_err(unwritable)?;
        let types = types.into_iter().map(|ty| ty.or((!self.has_rows).then_some(Type::String)));
        (copy.columns, copy.format) = (self.names.into_iter().zip(types).collect(), Some(Format::Json));
        copy.add(self.path, connection.display_name())
    }
}
