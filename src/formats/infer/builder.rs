//! A column being filled. Unlike Arrow's builders it can take values back, for a bad record or a repeated key.

use std::sync::Arc;

use arrow::array::builder::make_view;
use arrow::array::*;
use arrow::buffer::{Buffer, NullBuffer, OffsetBuffer};
use base64::Engine;

use super::read_schema::{ReadSchema, StructSchema};
use super::scalars::{ObservedScalars, ScalarKind, Token, Typing};
use super::{LONE_VALUE, RecordError};
use crate::diagnostics::Result;
use crate::value::arrays::{self, NamedArray};
use crate::value::number::{DOUBLE_DIGITS, Number, ShortNumber, parse_double};
use crate::value::{Type, cast, time};

pub struct ColumnBuilder<'l> {
    pub schema: &'l ReadSchema,
    pub fast_path: FastPath,
    valid: Vec<bool>,
    buffers: Buffers<'l>,
}

/// The values that a column takes with no closer look.
#[derive(Clone, Copy, PartialEq)]
pub enum FastPath {
    Text,
    Long,
    Double,
    None,
}

enum Buffers<'l> {
    None,
    /// Whole numbers, booleans, dates and timestamps.
    Integer(Vec<i64>),
    Float(Vec<f64>),
    Decimal(Vec<i128>),
    Text(StringViews),
    /// Lists, and maps with their keys.
    List {
        offsets: Vec<i32>,
        keys: Option<StringViews>,
        elements: Box<ColumnBuilder<'l>>,
    },
    /// A field is filled up with nulls only when it next gets a value, so a missing key costs nothing.
    Struct {
        schema: &'l StructSchema,
        fields: Vec<Option<ColumnBuilder<'l>>>,
        next_field: usize,
    },
}

#[derive(Default)]
struct StringViews {
    views: Vec<u128>,
    bytes: Vec<u8>,
}

impl StringViews {
    #[inline]
    fn push(&mut self, text: &str) {
        self.views.push(make_view(text.as_bytes(), 0, self.bytes.len() as u32));
        if text.len() > MAX_INLINE_VIEW_LEN as usize {
            self.bytes.extend_from_slice(text.as_bytes());
        }
    }

    fn finish(self, nulls: Option<NullBuffer>) -> ArrayRef {
        // SAFETY: each view is empty or was made from a `str` whose bytes are at its offset. A chunk is far below 4 GB.
        Arc::new(unsafe {
            StringViewArray::new_unchecked(self.views.into(), vec![Buffer::from_vec(self.bytes)].into(), nulls)
        })
    }
}

impl<'l> ColumnBuilder<'l> {
    pub fn new(schema: &'l ReadSchema) -> Self {
        let list = |inner, keys| Buffers::List { offsets: vec![0], keys, elements: Box::new(Self::new(inner)) };
        let buffers = match schema {
            ReadSchema::List { element, .. } => list(element, None),
            ReadSchema::Map { value, .. } => list(value, Some(StringViews::default())),
            ReadSchema::Struct(schema) => {
                let fields = schema.fields.values().map(|field| field.is_used.then(|| Self::new(&field.schema)));
                Buffers::Struct { schema, fields: fields.collect(), next_field: 0 }
            }
            // Files that state their types come as whole columns.
            ReadSchema::Stated(_) => Buffers::None,
            simple => match simple.ty() {
                Type::Null => Buffers::None,
                Type::Float | Type::Double => Buffers::Float(vec![]),
                Type::Decimal(..) => Buffers::Decimal(vec![]),
                Type::String | Type::Binary => Buffers::Text(StringViews::default()),
                _ => Buffers::Integer(vec![]),
            },
        };
        let fast_path = match schema {
            ReadSchema::Inferred { seen, .. } if seen.has(ScalarKind::Text) => FastPath::Text,
            ReadSchema::Declared(Type::String) => FastPath::Text,
            ReadSchema::Inferred { ty: Type::Long, .. } | ReadSchema::Declared(Type::Long) => FastPath::Long,
            ReadSchema::Inferred { ty: Type::Double, .. } | ReadSchema::Declared(Type::Double) => FastPath::Double,
            _ => FastPath::None,
        };
        Self { schema, fast_path, valid: vec![], buffers }
    }

    #[expect(clippy::len_without_is_empty, reason = "the length is a row number")]
    pub fn len(&self) -> usize {
        self.valid.len()
    }

    /// Cuts the column short, or fills it up with nulls.
    fn resize(&mut self, length: usize) {
        let shrinks = length < self.len();
        self.valid.resize(length, false);
        match &mut self.buffers {
            Buffers::None => {}
            Buffers::Integer(values) => values.resize(length, 0),
            Buffers::Float(values) => values.resize(length, 0.0),
            Buffers::Decimal(values) => values.resize(length, 0),
            Buffers::Text(strings) => strings.views.resize(length, 0),
            Buffers::List { offsets, keys, elements } => {
                offsets.resize(length + 1, offsets[offsets.len() - 1]);
                let end = offsets[length] as usize;
                keys.iter_mut().for_each(|keys| keys.views.truncate(end));
                elements.truncate(end);
            }
            Buffers::Struct { fields, .. } if shrinks => {
                fields.iter_mut().flatten().for_each(|field| field.truncate(length))
            }
            Buffers::Struct { .. } => {}
        }
    }

    /// Keeps the first `length` values. Even at its own length, a column drops the elements of a list left half done.
    pub fn truncate(&mut self, length: usize) {
        self.resize(length.min(self.len()));
    }

    pub fn push_null(&mut self) {
        self.resize(self.len() + 1);
    }

    /// Takes back everything from `row` on, and puts one null there.
    pub fn replace_with_null(&mut self, row: usize) {
        self.truncate(row);
        self.push_null();
    }

    /// Untyped text needs no closer look before it is pushed here.
    pub fn takes_any_text(&self) -> bool {
        self.fast_path == FastPath::Text
    }

    /// For a column that takes any text. What follows it in `source` lets a short one be copied in one go.
    #[inline]
    pub fn push_text_at(&mut self, source: &str, text: std::ops::Range<usize>) {
        let Buffers::Text(strings) = &mut self.buffers else { return };
        match source.as_bytes()[text.start..].first_chunk::<16>().filter(|_| text.len() <= MAX_INLINE_VIEW_LEN as usize)
        {
            Some(enough) => strings.views.push(
                (u128::from_le_bytes(*enough) & ((1 << (8 * source[text.clone()].len())) - 1)) << 32
                    | text.len() as u128,
            ),
            None => strings.push(&source[text]),
        }
        self.valid.push(true);
    }

    /// For a column of plain longs or doubles. Gives whether it took the number.
    #[inline]
    pub fn push_short_number(&mut self, number: &ShortNumber) -> bool {
        match &mut self.buffers {
            Buffers::Integer(values) if number.scale == 0 => values.push(number.digits),
            Buffers::Float(values) => values.push(number.to_double()),
            _ => return false,
        }
        self.valid.push(true);
        true
    }

    #[inline]
    pub fn push(&mut self, token: Token) -> Result<(), RecordError> {
        if token.kind == ScalarKind::Null
            || token.kind == ScalarKind::Blank
                && matches!(self.buffers, Buffers::Integer(_) | Buffers::Float(_) | Buffers::Decimal(_))
        {
            self.push_null();
            return Ok(());
        }
        match self.schema {
            ReadSchema::Inferred { ty, seen, typing } => {
                self.push_inferred(token, ty, seen, *typing).ok_or(RecordError::SchemaMismatch)?
            }
            ReadSchema::Declared(ty) if !matches!(ty, Type::String | Type::Binary) && token.text.trim().is_empty() => {
                self.push_null();
                return Ok(());
            }
            ReadSchema::Declared(ty) => {
                self.push_declared(token, ty).ok_or_else(|| RecordError::type_mismatch(token.text, ty.clone()))?
            }
            _ => return Err(self.mismatch(token.text)),
        }
        self.valid.push(true);
        Ok(())
    }

    /// The fault for a value that this column has no room for.
    pub fn mismatch(&self, value: &str) -> RecordError {
        if self.schema.is_declared() {
            RecordError::type_mismatch(value, self.schema.ty())
        } else {
            RecordError::SchemaMismatch
        }
    }

    #[inline]
    fn push_inferred(&mut self, token: Token, ty: &Type, seen: &ObservedScalars, typing: Typing) -> Option<()> {
        let with_token = || {
            let mut all = *seen;
            all.observe(token);
            all
        };
        let keeps_type = || with_token().ty(typing) == *ty;
        let number = token.text.trim_ascii();
        match (&mut self.buffers, token.kind) {
            (Buffers::Text(_), _) if seen.may_stop_being_text(typing) && with_token().ty(typing) != Type::String => {
                return None;
            }
            (Buffers::Text(strings), kind) if seen.has(kind) || typing.is_untyped() => strings.push(token.text),
            (Buffers::Integer(values), ScalarKind::Number) if *ty == Type::Long => values.push(number.parse().ok()?),
            (Buffers::Float(values), ScalarKind::Number) => {
                let is_short = number.len() <= DOUBLE_DIGITS && !number.bytes().any(|byte| byte | 0x20 == b'e');
                // It takes two spellings to make codes, so the first trailing zero has to be a surprise on its own.
                let may_make_codes = seen.may_be_codes(typing) && (seen.has_trailing_zero() || number.ends_with('0'));
                if may_make_codes && with_token().has_trailing_zero() != seen.has_trailing_zero() {
                    return None;
                }
                values.push(parse_double(number).filter(|_| is_short && !may_make_codes || keeps_type())?);
            }
            _ if keeps_type() && *ty != Type::String => return self.push_declared(token, ty),
            _ => return None,
        }
        Some(())
    }

    fn push_declared(&mut self, token: Token, ty: &Type) -> Option<()> {
        let text = token.text.trim();
        // Only the reader can know which mark is the decimal one.
        let is_clear = token.kind == ScalarKind::Number || token.kind != ScalarKind::Grouped && !text.contains(',');
        let digits = || is_clear.then_some(text);
        match (&mut self.buffers, ty) {
            (Buffers::Text(strings), Type::Binary) => {
                base64::prelude::BASE64_STANDARD.decode(text).ok().map(|_| strings.push(text))?
            }
            (Buffers::Text(strings), _) => strings.push(token.text),
            (Buffers::Float(values), _) => {
                let narrowed = |double: f64| if *ty == Type::Float { f64::from(double as f32) } else { double };
                let is_in_range = |value: &f64| value.is_finite() || Number::parse(text).is_none();
                values.push(Some(narrowed(parse_double(digits()?)?)).filter(is_in_range)?);
            }
            (Buffers::Decimal(values), Type::Decimal(precision, scale)) => {
                values.push(Number::parse(digits()?)?.to_decimal(*precision, *scale)?)
            }
            (Buffers::Integer(values), Type::Boolean) => {
                values.push(["false", "true"].iter().position(|word| text.eq_ignore_ascii_case(word))? as i64)
            }
            (Buffers::Integer(values), Type::Date) => {
                let midnight =
                    || time::parse_timestamp(text).filter(|timestamp| timestamp.time() == chrono::NaiveTime::MIN);
                values.push(time::parse_date(text).or_else(|| Some(midnight()?.date().to_epoch_days()))?.into());
            }
            (Buffers::Integer(values), Type::Timestamp) => {
                values.push(time::micros(
                    time::parse_timestamp(text).filter(|it| it.and_utc().timestamp_subsec_nanos() % 1000 == 0)?,
                ));
            }
            (Buffers::Integer(values), _) => {
                let value = text.parse().ok().or_else(|| Number::parse(digits()?)?.to_long())?;
                values.push(Some(value).filter(|value| ty.holds_integer(*value))?);
            }
            _ => return None,
        }
        Some(())
    }

    /// For a column whose layout is text.
    pub fn push_text(&mut self, text: &str) {
        if let Buffers::Text(strings) = &mut self.buffers {
            strings.push(text);
            self.valid.push(true);
        }
    }

    /// Adds a list, or a map, whose elements `fill` pushes.
    #[inline]
    pub fn push_list(&mut self, fill: impl FnOnce(&mut Self) -> Result<(), RecordError>) -> Result<(), RecordError> {
        let Buffers::List { offsets, elements, .. } = &mut self.buffers else {
            return Err(RecordError::SchemaMismatch);
        };
        fill(elements)?;
        offsets.push(elements.len() as i32);
        self.valid.push(true);
        Ok(())
    }

    /// One for each element of the map that is about to be pushed.
    pub fn push_key(&mut self, key: &str) {
        if let Buffers::List { keys: Some(keys), .. } = &mut self.buffers {
            keys.push(key);
        }
    }

    /// Adds a struct whose fields are null until [`Self::field`] gives them a value.
    #[inline]
    pub fn push_struct(&mut self) {
        self.valid.push(true);
    }

    /// As [`Self::find`], where JSON goes on with `opener` and the usual next key; and how long those are, with the colon.
    #[inline]
    pub fn match_next_key(&mut self, opener: u8, json: &[u8]) -> Option<(usize, Option<usize>)> {
        let Buffers::Struct { schema, fields, next_field } = &mut self.buffers else { return None };
        let after = json.strip_prefix(&[opener])?;
        let key = if after.first() == Some(&b'"') { after } else { after.trim_ascii_start() };
        let (index, encoded_key) = (*next_field, &schema.fields.get_index(*next_field)?.1.encoded_key);
        encoded_key.is_prefix_of(key).then(|| {
            *next_field = if index + 1 == fields.len() { 0 } else { index + 1 };
            (json.len() - key.len() + encoded_key.len(), fields[index].is_some().then_some(index))
        })
    }

    /// The place of the field with this key; `None` if the key is to be passed over.
    #[inline]
    pub fn find(&mut self, key: &str) -> Result<Option<usize>, RecordError> {
        let row = self.valid.len();
        let Buffers::Struct { schema, fields, next_field } = &mut self.buffers else {
            return Err(RecordError::SchemaMismatch);
        };
        // Keys nearly always come in the same order.
        let index = match schema.fields.get_index(*next_field) {
            Some((next, _)) if next == key => Some(*next_field),
            _ => schema.fields.get_index_of(key),
        };
        match index {
            Some(index) => {
                *next_field = if index + 1 == fields.len() { 0 } else { index + 1 };
                Ok(fields[index].is_some().then_some(index))
            }
            None if schema.is_closed => {
                let is_free = |index: &usize| fields[*index].as_ref().is_some_and(|field| field.len() < row);
                Ok(schema.fields.keys().position(|name| name.eq_ignore_ascii_case(key)).filter(is_free))
            }
            None => Err(RecordError::SchemaMismatch),
        }
    }

    /// The field at a place that [`Self::find`] gave, ready for the last struct's value; its key; and whether it had one.
    #[inline]
    pub fn field(&mut self, index: usize) -> (&mut Self, &'l str, bool) {
        let row = self.valid.len() - 1;
        let Buffers::Struct { schema, fields, .. } = &mut self.buffers else {
            unreachable!("only a struct finds a place")
        };
        let field = fields[index].as_mut().expect("only a field in use has a place");
        let had_value = field.len() > row;
        if field.len() != row {
            field.resize(row);
        }
        (field, &schema.fields[index].name, had_value)
    }

    pub fn finish(self) -> Result<ArrayRef> {
        let length = self.len();
        let nulls = self.valid.contains(&false).then(|| NullBuffer::from(self.valid));
        let schema = self.schema;
        match self.buffers {
            Buffers::None => Ok(new_null_array(&schema.ty().to_arrow(), length)),
            Buffers::Integer(values) => {
                cast::widen(&(Arc::new(Int64Array::new(values.into(), nulls)) as ArrayRef), &schema.ty())
            }
            Buffers::Float(values) => {
                cast::widen(&(Arc::new(Float64Array::new(values.into(), nulls)) as ArrayRef), &schema.ty())
            }
            Buffers::Decimal(values) => {
                Ok(Arc::new(Decimal128Array::new(values.into(), nulls).with_data_type(schema.ty().to_arrow())))
            }
            Buffers::Text(strings) if matches!(schema, ReadSchema::Declared(Type::Binary)) => {
                let decoded = |text: Option<&str>| base64::prelude::BASE64_STANDARD.decode(text?).ok();
                Ok(Arc::new(strings.finish(nulls).as_string_view().iter().map(decoded).collect::<BinaryArray>()))
            }
            Buffers::Text(strings) => Ok(strings.finish(nulls)),
            Buffers::List { offsets, keys, elements } => match (OffsetBuffer::new(offsets.into()), keys) {
                (offsets, None) => arrays::lists(offsets, elements.finish()?, nulls),
                (offsets, Some(keys)) => arrays::maps(offsets, keys.finish(None), elements.finish()?, nulls),
            },
            Buffers::Struct { schema, fields, .. } => {
                let used = schema.fields.values().zip(fields).filter_map(|(field, column)| Some((field, column?)));
                let finished = used.map(|(field, mut column)| {
                    column.resize(length);
                    Ok((field.name.clone(), column.finish()?))
                });
                arrays::structs(finished.collect::<Result<_>>()?, nulls, length)
            }
        }
    }

    /// The columns that [`ReadSchema::columns`] names, without those not in use.
    pub fn finish_rows(self) -> Result<Vec<NamedArray>> {
        let rows = self.finish()?;
        Ok(rows.as_struct_opt().map_or_else(|| vec![(LONE_VALUE.to_owned(), rows.clone())], arrays::struct_columns))
    }
}
