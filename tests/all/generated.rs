//! Seeded nested data for the property tests.

use fastrand::Rng;
use serde_json::{Map, Value, json};

/// Texts that trip readers and writers. None is a number, a boolean or a date.
const AWKWARD: [&str; 14] = [
    "007",
    "a,b",
    "say \"hi\"",
    "two\nlines",
    "cr\r\nlf",
    " padded ",
    "配送 ✓",
    "=1+1",
    "null",
    "{\"a\":[",
    "back\\slash",
    "x;y|z\tw",
    "]}",
    "longer than twelve bytes",
];

#[derive(Clone)]
pub enum Form {
    Whole,
    Fraction,
    Boolean,
    Text,
    Array(Box<Form>),
    Object(Vec<(String, Form)>),
}

pub fn form(random: &mut Rng, depth: usize) -> Form {
    match random.usize(..if depth == 0 { 4 } else { 8 }) {
        0 => Form::Whole,
        1 => Form::Fraction,
        2 => Form::Boolean,
        3 => Form::Text,
        4 | 5 => Form::Array(Box::new(form(random, depth - 1))),
        _ => object_form(random, depth - 1),
    }
}

pub fn object_form(random: &mut Rng, depth: usize) -> Form {
    Form::Object(
        ["a", "B", "c d", "é\"x"]
            .into_iter()
            .take(random.usize(1..=4))
            .map(|name| (name.to_owned(), form(random, depth)))
            .collect(),
    )
}

/// With `is_messy`, a value now and then has another form than it should.
pub fn value(random: &mut Rng, of: &Form, is_messy: bool) -> Value {
    match of {
        _ if is_messy && random.usize(..40) == 0 => {
            let other = form(random, 1);
            if random.bool() { value(random, &other, false) } else { json!(u64::MAX - random.u64(..9)) }
        }
        Form::Whole => json!(random.i64(..) >> random.u32(..64)),
        Form::Fraction => json!((random.f64() - 0.5) * 10_f64.powi(random.i32(-9..24))),
        Form::Boolean => json!(random.bool()),
        Form::Text => json!(AWKWARD[random.usize(..AWKWARD.len())]),
        Form::Array(element) => (0..random.usize(..4)).map(|_| value_or_null(random, element, is_messy)).collect(),
        Form::Object(fields) => {
            let present = fields.iter().filter(|_| random.usize(..5) > 0).collect::<Vec<_>>();
            Value::Object(
                present.into_iter().map(|(name, form)| (name.clone(), value_or_null(random, form, is_messy))).collect(),
            )
        }
    }
}

fn value_or_null(random: &mut Rng, of: &Form, is_messy: bool) -> Value {
    if random.usize(..7) == 0 { Value::Null } else { value(random, of, is_messy) }
}

/// Each row has an `id`, so that none is empty.
pub fn rows(random: &mut Rng, of: &Form, is_messy: bool) -> Vec<Value> {
    let row = |id: usize| {
        let fields = value(random, of, is_messy).as_object().cloned().unwrap_or_default();
        Value::Object([("id".to_owned(), json!(id))].into_iter().chain(fields).collect())
    };
    (0..30).map(row).collect()
}

pub fn lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

/// A null field and a missing one are the same.
pub fn without_null_fields(value: &Value) -> Value {
    match value {
        Value::Array(elements) => elements.iter().map(without_null_fields).collect(),
        Value::Object(fields) => Value::Object(
            fields
                .iter()
                .filter(|(_, field)| !field.is_null())
                .map(|(name, field)| (name.clone(), without_null_fields(field)))
                .collect::<Map<_, _>>(),
        ),
        other => other.clone(),
    }
}
