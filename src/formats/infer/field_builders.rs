//! The builders of a struct's fields, and the lookup of a field by its key.

use std::collections::HashMap;

use arrow::array::{ArrayRef, new_null_array};

use super::{ColumnBuilder, ReadSchema, RecordError, StructSchema};
use crate::diagnostics::Result;
use crate::value::Type;
use crate::value::arrays::NamedArray;
use crate::value::bytes::ShortPrefix;

/// A field is padded with nulls only when it next gets a value, so a missing key costs nothing.
pub struct FieldBuilders<'l> {
    schema: &'l StructSchema,
    /// A field that is not in use has no builder.
    builders: Vec<Option<ColumnBuilder<'l>>>,
    /// The schema's keys, close together.
    keys: Vec<ShortPrefix>,
    /// The field whose key is likely to come next. Keys nearly always come in the same order.
    next: usize,
}

impl<'l> FieldBuilders<'l> {
    pub(super) fn new(schema: &'l StructSchema) -> Self {
        let builders = schema.fields.values().map(|field| field.is_used.then(|| ColumnBuilder::new(&field.schema)));
        Self {
            schema,
            builders: builders.collect(),
            keys: schema.fields.values().map(|field| field.encoded_key).collect(),
            next: 0,
        }
    }

    pub(super) fn truncate(&mut self, length: usize) {
        for field in self.builders.iter_mut().flatten() {
            field.truncate(length);
        }
    }

    /// A speculative [`Self::find`] on raw JSON. If `json` starts with the key that usually comes next, returns the key's
    /// length, with its quotes and its colon, and the result of `find`.
    #[inline(always)]
    pub fn match_next_key(&mut self, json: &[u8]) -> Option<(usize, Option<usize>)> {
        let key = *self.keys.get(self.next)?;
        key.is_prefix_of(json).then(|| (key.length(), self.visit(self.next)))
    }

    /// Returns the index of the field with this key in the struct at `row`, or `None` if the key is to be skipped.
    #[inline]
    pub fn find(&mut self, key: &str, row: usize) -> Result<Option<usize>, RecordError> {
        let fields = &self.schema.fields;
        let index = match fields.get_index(self.next) {
            Some((next, _)) if next == key => Some(self.next),
            _ => fields.get_index_of(key),
        };
        match index {
            Some(index) => Ok(self.visit(index)),
            None if self.schema.is_closed => {
                let is_free = |index: &usize| self.builders[*index].as_ref().is_some_and(|field| field.len() <= row);
                Ok(fields.keys().position(|name| name.eq_ignore_ascii_case(key)).filter(is_free))
            }
            None => Err(RecordError::SchemaMismatch),
        }
    }

    /// Notes that a field's key has come. Returns its index if it is in use.
    #[inline(always)]
    fn visit(&mut self, index: usize) -> Option<usize> {
        self.next = if index + 1 == self.builders.len() { 0 } else { index + 1 };
        self.builders[index].is_some().then_some(index)
    }

    #[inline]
    pub fn name(&self, index: usize) -> &'l str {
        &self.schema.fields[index].name
    }

    /// Returns the builder of a field that was found, ready for its value in the struct at `row`, and whether it
    /// already had one there.
    #[inline(always)]
    pub fn ready_for(&mut self, index: usize, row: usize) -> (&mut ColumnBuilder<'l>, bool) {
        let field = self.builders[index].as_mut().expect("only a field in use is found");
        let had_value = field.len() > row;
        if field.len() != row {
            field.resize(row);
        }
        (field, had_value)
    }

    pub(super) fn finish(self, length: usize) -> Result<Vec<NamedArray>> {
        let mut columns = Vec::new();
        // In sparse data most fields have no value in a batch. Those of one type share an array.
        let mut all_null: HashMap<Type, ArrayRef, foldhash::fast::RandomState> = HashMap::default();
        for (field, column) in self.schema.fields.values().zip(self.builders) {
            let Some(mut column) = column else { continue };
            if column.len() == 0
                && let ReadSchema::Inferred { ty, .. } = &field.schema
            {
                let array = all_null.entry(ty.clone()).or_insert_with(|| new_null_array(&ty.to_arrow(), length));
                columns.push((field.name.clone(), array.clone()));
                continue;
            }
            column.resize(length);
            columns.push((field.name.clone(), column.finish()?));
        }
        Ok(columns)
    }
}
