//! Checks that JSON has arrays and objects exactly where its schema does. Flowmill's reader takes a single value for an
//! array of one and a scalar for a row, and other engines do neither.

use std::collections::HashMap;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::diagnostics::Result;
use crate::formats::Source;
use crate::formats::detected::{DetectedOptions, JsonForm};
use crate::formats::infer::ReadSchema;

/// What may stand at one path of a document, besides null.
enum Expected {
    Anything,
    Object(HashMap<String, Self>),
    Array(Box<Self>),
    OneOrArray(Box<Self>),
}

impl Expected {
    /// An inferred list records whether it wraps single values, so only declared lists need to be checked.
    fn of(schema: &ReadSchema) -> Self {
        match schema {
            ReadSchema::Struct(object) => {
                Self::Object(object.fields.iter().map(|(key, field)| (key.clone(), Self::of(&field.schema))).collect())
            }
            ReadSchema::List { element, .. } if schema.is_declared() => Self::Array(Box::new(Self::of(element))),
            _ => Self::Anything,
        }
    }
}

impl<'de> DeserializeSeed<'de> for &Expected {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        match self {
            Expected::Anything => json.deserialize_ignored_any(IgnoredAny).map(drop),
            _ => json.deserialize_any(self),
        }
    }
}

impl<'de> Visitor<'de> for &Expected {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object or an array")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<(), A::Error> {
        let (Expected::Array(element) | Expected::OneOrArray(element)) = self else {
            return Err(Error::custom("an array"));
        };
        while elements.next_element_seed(&**element)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let fields = match self {
            Expected::Object(fields) => fields,
            Expected::OneOrArray(one) => return one.as_ref().visit_map(entries),
            _ => return Err(Error::custom("an object")),
        };
        while let Some(key) = entries.next_key::<String>()? {
            entries.next_value_seed(fields.get(&key).unwrap_or(&Expected::Anything))?;
        }
        Ok(())
    }
}

impl Source {
    /// Returns the name of the first file that differs from the schema in this way. A file with loose syntax is checked
    /// only as far as it is strict.
    pub fn first_irregular_json_file(&self, rows: &ReadSchema, detected: &DetectedOptions) -> Result<Option<String>> {
        let mut expected = Expected::of(rows);
        for (index, name) in self.options.records.iter().enumerate().rev() {
            let is_array = detected.arrays_on_path.get(index) != Some(&false);
            let value = if is_array { Expected::Array(Box::new(expected)) } else { expected };
            expected = Expected::Object([(name.clone(), value)].into());
        }
        if detected.json != JsonForm::Lines {
            expected = Expected::OneOrArray(Box::new(expected));
        }
        for opened in self.texts() {
            let (file, text) = opened?;
            let mut documents = serde_json::Deserializer::from_reader(text);
            // The end of the file is an error too, but not one of data.
            let error = loop {
                if let Err(error) = expected.deserialize(&mut documents) {
                    break error;
                }
            };
            if error.is_data() {
                return Ok(Some(file.display_name.clone()));
            }
        }
        Ok(None)
    }
}
