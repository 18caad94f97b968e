//! Gives values the types that Flowmill would. Spark reads as text whatever it would type differently, and that text
//! is then converted.

use super::conversions::{Loss, from_text};
use super::expressions::{each, field, rebuilt_if_changed};
use super::python::{self, flag, text};
use super::refuse;
use crate::diagnostics::Result;
use crate::formats::OnError;
use crate::formats::ParseOptions;
use crate::formats::infer::{ReadSchema, Typing};
use crate::value::Type;

pub const XML_OPTIONS: &str = r#"attributePrefix="@", valueTag="_value_", ignoreSurroundingSpaces="false""#;

pub struct Decoder {
    pub typing: Typing,
    /// Whether a value that does not fit stops the run. Otherwise it becomes null.
    pub is_strict: bool,
    pub has_decimal_commas: bool,
}

impl Decoder {
    /// Whether a list is read as text, so that a lone value can become an array of one.
    fn is_wrapped(&self, schema: &ReadSchema) -> bool {
        let ReadSchema::List { element, wraps: true } = schema else { return false };
        self.typing == Typing::Json && (!schema.is_declared() || !element.ty().is_nested())
    }

    /// The type that Spark is to read.
    pub fn raw_type(&self, schema: &ReadSchema) -> String {
        match schema {
            ReadSchema::Stated(stated) => python::ddl(&stated.whole),
            ReadSchema::Inferred { ty, .. } if self.typing == Typing::Json => python::ddl(ty),
            ReadSchema::List { element, .. } if !self.is_wrapped(schema) => {
                format!("array<{}>", self.raw_type(element))
            }
            ReadSchema::Map { value, .. } => format!("map<string,{}>", self.raw_type(value)),
            ReadSchema::Struct(schema) => {
                python::structure(schema.fields.iter().map(|(key, field)| (key.as_str(), self.raw_type(&field.schema))))
            }
            _ => "string".into(),
        }
    }

    /// Converts a value of the [raw type](Self::raw_type) to the schema's type.
    pub fn decode(&self, value: &str, schema: &ReadSchema) -> Result<String> {
        match schema {
            ReadSchema::Inferred { ty, .. } if self.typing != Typing::Json => self.convert(value, ty),
            ReadSchema::Declared(ty) => self.convert(value, ty),
            ReadSchema::List { element, .. } if self.is_wrapped(schema) => {
                let is_plain = !element.ty().is_nested();
                let raw = if is_plain { "string".into() } else { self.raw_type(element) };
                let items = format!("listed({value}, {})", text(&format!("array<{raw}>")));
                each(&items, &schema.ty(), |item| {
                    if is_plain { self.convert(item, &element.ty()) } else { self.decode(item, element) }
                })
            }
            ReadSchema::List { element: inner, .. } | ReadSchema::Map { value: inner, .. } => {
                each(value, &schema.ty(), |item| self.decode(item, inner))
            }
            ReadSchema::Struct(inner) => {
                let fields = inner
                    .fields
                    .iter()
                    .map(|(key, child)| Ok((child.name.clone(), self.decode(&field(value, key), &child.schema)?)));
                Ok(rebuilt_if_changed(value, fields.collect::<Result<_>>()?))
            }
            ReadSchema::Json { .. } => refuse("read what holds both objects and plain values"),
            _ => Ok(value.to_owned()),
        }
    }

    /// Converts a text to a type that is not nested.
    fn convert(&self, value: &str, ty: &Type) -> Result<String> {
        let with_points = format!("F.translate({value}, \",\", \".\")");
        let digits = if self.has_decimal_commas && ty.is_number() { &with_points } else { value };
        let converted = match ty {
            Type::String | Type::Null => return Ok(value.to_owned()),
            _ if self.is_strict && ty.is_number() && !ty.is_floating() => {
                return Ok(format!("exact_number({digits}, {})", python::type_literal(ty)));
            }
            Type::Boolean => format!("boolean({value}, [\"true\"], [\"false\"])"),
            _ => from_text(digits, ty, if ty.is_floating() { Loss::Test } else { Loss::Refused })?,
        };
        Ok(if self.is_strict {
            format!("required({value}, {converted}, {})", python::type_literal(ty))
        } else {
            converted
        })
    }
}

/// The field names of declared structs, at any depth.
fn declared_names(schema: &ReadSchema) -> Vec<&str> {
    match schema {
        ReadSchema::List { element: inner, .. } | ReadSchema::Map { value: inner, .. } => declared_names(inner),
        ReadSchema::Struct(object) if object.is_declared => {
            let inner = object.fields.values().flat_map(|field| declared_names(&field.schema));
            object.fields.keys().map(String::as_str).chain(inner).collect()
        }
        _ => vec![],
    }
}

/// Wraps a text in the check that it spells no declared name in another case, which Flowmill matches and Spark does not.
fn with_case_check(value: &str, typing: Typing, schema: &ReadSchema) -> String {
    let names = declared_names(schema);
    if names.is_empty() || typing == Typing::Delimited {
        return value.to_owned();
    }
    let is_xml = typing == Typing::Xml;
    let names: Vec<String> =
        names.iter().map(|name| text(if is_xml { name.trim_start_matches('@') } else { name })).collect();
    format!("same_case({value}, [{}], is_xml={})", names.join(", "), flag(is_xml))
}

/// The code that parses a text column, for a Parse node.
pub fn parsed(value: &str, options: &ParseOptions, schema: &ReadSchema) -> Result<String> {
    if options.on_error == OnError::Reject {
        return refuse("send bad texts to a rejected port");
    }
    let is_strict = options.on_error == OnError::Fail;
    let has_decimal_commas = options.typing == Typing::Delimited && options.delimiter == ";";
    let decoder = Decoder { typing: options.typing, is_strict, has_decimal_commas };
    let value = &with_case_check(value, options.typing, schema);
    let raw = match (options.typing, schema) {
        // This wraps a whole text, and tells broken syntax from a lone value.
        (Typing::Json, ReadSchema::List { element, .. }) if schema.is_declared() => {
            let elements = text(&format!("array<{}>", decoder.raw_type(element)));
            let raw = format!("parse_json({value}, {elements}, {})", flag(is_strict));
            return each(&raw, &schema.ty(), |item| decoder.decode(item, element));
        }
        (Typing::Json, _) if decoder.is_wrapped(schema) => format!("trimmed(unless_blank({value}))"),
        (Typing::Json, _) => format!("parse_json({value}, {}, {})", text(&decoder.raw_type(schema)), flag(is_strict)),
        (Typing::Xml, ReadSchema::Struct(roots)) if roots.fields.len() == 1 => {
            let bare = format!("F.regexp_replace(plain_xml(unless_blank({value})), r\"\\A\\s*<\\?xml[^>]*>\", \"\")");
            let wrapped = format!("F.concat(F.lit(\"<row>\"), {bare}, F.lit(\"</row>\"))");
            let mode = if is_strict { "FAILFAST" } else { "PERMISSIVE" };
            format!("F.from_xml({wrapped}, {}, dict(mode=\"{mode}\", {XML_OPTIONS}))", text(&decoder.raw_type(schema)))
        }
        (Typing::Delimited, ReadSchema::Struct(row)) => {
            let names: Vec<String> = row.fields.keys().map(|name| text(name)).collect();
            format!(
                "parse_delimited({value}, {}, [{}], header={}, declared={})",
                text(&options.delimiter),
                names.join(", "),
                flag(options.header),
                flag(row.is_declared)
            )
        }
        _ => return refuse(format!("parse this into {}", schema.ty().brief())),
    };
    Ok(match decoder.decode("_raw", schema)? {
        same if same == "_raw" => raw,
        decoded => format!("(lambda _raw: {decoded})({raw})"),
    })
}
