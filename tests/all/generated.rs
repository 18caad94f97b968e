//! Strategies for nested data. A schema is drawn first, and then rows that follow it.

use flowmill::engine::Options;
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Map, Value, json};

/// Texts that trip readers and writers. None is a number, a boolean or a date.
const AWKWARD_TEXTS: &[&str] = &[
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

#[derive(Clone, Debug)]
pub enum Schema {
    Integer,
    Float,
    Boolean,
    Text,
    Array(Box<Schema>),
    Object(Vec<(&'static str, Schema)>),
}

/// How closely values follow their schema.
#[derive(Clone, Copy, PartialEq)]
pub enum Conformance {
    Strict,
    /// One value in forty has some other type.
    Loose,
}

fn schema(depth: usize) -> BoxedStrategy<Schema> {
    let scalar = select(vec![Schema::Integer, Schema::Float, Schema::Boolean, Schema::Text]);
    if depth == 0 {
        return scalar.boxed();
    }
    let array = schema(depth - 1).prop_map(|element| Schema::Array(Box::new(element)));
    prop_oneof![2 => scalar, 1 => array, 1 => object_schema(depth - 1)].boxed()
}

fn object_schema(depth: usize) -> impl Strategy<Value = Schema> {
    const NAMES: [&str; 4] = ["a", "B", "c d", "é\"x"];
    vec(schema(depth), 1..=NAMES.len()).prop_map(|fields| Schema::Object(NAMES.into_iter().zip(fields).collect()))
}

/// Integers in which every number of digits is about as likely as any other.
pub fn integer() -> impl Strategy<Value = i64> {
    (any::<i64>(), 0..64_u32).prop_map(|(bits, shift)| bits >> shift)
}

fn value(of: &Schema, conformance: Conformance) -> BoxedStrategy<Value> {
    let conforming = match of {
        Schema::Integer => integer().prop_map(Value::from).boxed(),
        Schema::Float => (-0.5..0.5, -9..24).prop_map(|(digits, power)| json!(digits * 10_f64.powi(power))).boxed(),
        Schema::Boolean => any::<bool>().prop_map(Value::from).boxed(),
        Schema::Text => select(AWKWARD_TEXTS).prop_map(Value::from).boxed(),
        Schema::Array(element) => vec(value_or_null(element, conformance), 0..4).prop_map(Value::from).boxed(),
        Schema::Object(fields) => {
            let field = |(name, schema): &(&'static str, Schema)| {
                option::weighted(0.8, (Just(*name), value_or_null(schema, conformance)))
            };
            let fields: Vec<_> = fields.iter().map(field).collect();
            fields.prop_map(|fields| fields.into_iter().flatten().collect()).boxed()
        }
    };
    if conformance == Conformance::Strict {
        return conforming;
    }
    let other_type = schema(1).prop_flat_map(|other| value(&other, Conformance::Strict));
    let beyond_long = (u64::MAX - 8..=u64::MAX).prop_map(Value::from);
    prop_oneof![78 => conforming, 1 => other_type, 1 => beyond_long].boxed()
}

fn value_or_null(of: &Schema, conformance: Conformance) -> impl Strategy<Value = Value> + use<> {
    prop_oneof![1 => Just(Value::Null), 6 => value(of, conformance)]
}

/// Between 1 and `max_rows` rows of an object schema. Each has an `id`, so that none is empty.
pub fn rows_of(schema: &Schema, conformance: Conformance, max_rows: usize) -> BoxedStrategy<Vec<Value>> {
    let with_id = |(id, row): (usize, Value)| {
        let mut fields = Map::from_iter([("id".to_owned(), json!(id))]);
        if let Value::Object(rest) = row {
            fields.extend(rest);
        }
        Value::Object(fields)
    };
    let rows = vec(value(schema, conformance), 1..=max_rows);
    rows.prop_map(move |rows| rows.into_iter().enumerate().map(with_id).collect()).boxed()
}

/// Rows of a random schema whose columns are nested up to `depth` levels deep.
pub fn rows(depth: usize, conformance: Conformance, max_rows: usize) -> impl Strategy<Value = Vec<Value>> {
    object_schema(depth).prop_flat_map(move |schema| rows_of(&schema, conformance, max_rows))
}

/// Engine options with chunks and samples so small that their ends fall everywhere in the input.
pub fn awkward_options() -> impl Strategy<Value = Options> {
    (1..5_usize, 1..200_usize, 1..400_usize).prop_map(|(threads, chunk_bytes, sample_bytes)| Options {
        threads,
        chunk_bytes,
        sample_bytes,
        ..Options::default()
    })
}

pub fn lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

/// Removes null fields at any depth, since a null field and a missing one are the same.
pub fn without_null_fields(value: &Value) -> Value {
    match value {
        Value::Array(elements) => elements.iter().map(without_null_fields).collect(),
        Value::Object(fields) => {
            let present = fields.iter().filter(|(_, field)| !field.is_null());
            present.map(|(name, field)| (name.clone(), without_null_fields(field))).collect()
        }
        other => other.clone(),
    }
}
