//! Tells whether JSON has arrays and objects just where its schema does. Flowmill's reader takes a lone value for an
//! array of one and a plain value for a row, and other engines do neither.

use std::collections::HashMap;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::diagnostics::Result;
use crate::formats::Source;
use crate::formats::detected::{DetectedOptions, JsonForm};
use crate::formats::infer::ReadSchema;

/// What may stand in one place of a document, besides null.
enum Expected {
    Anything,
    Object(HashMap<String, Self>),
    Array(Box<Self>),
    OneOrArray(Box<Self>),
}

impl Expected {
    /// An inferred list says itself whether it wraps lone values, so only declared ones are looked at.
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
    /// The first file that is not uniform. One with loose syntax is looked at only as far as it is strict.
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
            // The end of the file is an error too.
            if std::iter::repeat_with(|| expected.deserialize(&mut documents))
                .find_map(Result::err)
                .is_some_and(|it| it.is_data())
            {
                return Ok(Some(file.display_name.clone()));
            }
        }
        Ok(None)
    }
}
