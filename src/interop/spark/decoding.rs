//! Values as Flowmill types them. Spark reads as text whatever it would type differently, and that is then converted.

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
    /// A value that does not fit stops the run.
    pub is_strict: bool,
    pub has_decimal_commas: bool,
}

impl Decoder {
    /// Whether a list is read as text, so that a lone value can become an array of one.
    fn is_wrapped(&self, layout: &ReadSchema) -> bool {
        let ReadSchema::List { element, wraps: true } = layout else { return false };
        self.typing == Typing::Json && (!layout.is_declared() || !element.ty().is_nested())
    }

    /// The type that Spark is to read.
    pub fn raw(&self, layout: &ReadSchema) -> String {
        match layout {
            ReadSchema::Stated(ty) => python::ddl(ty),
            ReadSchema::Inferred { ty, .. } if self.typing == Typing::Json => python::ddl(ty),
            ReadSchema::List { element, .. } if !self.is_wrapped(layout) => format!("array<{}>", self.raw(element)),
            ReadSchema::Map { value, .. } => format!("map<string,{}>", self.raw(value)),
            ReadSchema::Struct(layout) => {
                python::structure(layout.fields.iter().map(|(key, field)| (key.as_str(), self.raw(&field.schema))))
            }
            _ => "string".into(),
        }
    }

    pub fn decoded(&self, of: &str, layout: &ReadSchema) -> Result<String> {
        match layout {
            ReadSchema::Inferred { ty, .. } if self.typing != Typing::Json => self.typed(of, ty),
            ReadSchema::Declared(ty) => self.typed(of, ty),
            ReadSchema::List { element, .. } if self.is_wrapped(layout) => {
                let is_plain = !element.ty().is_nested();
                let raw = if is_plain { "string".into() } else { self.raw(element) };
                let all = format!("listed({of}, {})", text(&format!("array<{raw}>")));
                each(&all, &layout.ty(), |one| {
                    if is_plain { self.typed(one, &element.ty()) } else { self.decoded(one, element) }
                })
            }
            ReadSchema::List { element: inner, .. } | ReadSchema::Map { value: inner, .. } => {
                each(of, &layout.ty(), |one| self.decoded(one, inner))
            }
            ReadSchema::Struct(inner) => {
                let fields = inner
                    .fields
                    .iter()
                    .map(|(key, own)| Ok((own.name.clone(), self.decoded(&field(of, key), &own.schema)?)));
                Ok(rebuilt_if_changed(of, fields.collect::<Result<_>>()?))
            }
            ReadSchema::Json => refuse("read what holds both objects and plain values"),
            _ => Ok(of.to_owned()),
        }
    }

    fn typed(&self, of: &str, ty: &Type) -> Result<String> {
        let with_points = format!("F.translate({of}, \",\", \".\")");
        let digits = if self.has_decimal_commas && ty.is_number() { &with_points } else { of };
        let value = match ty {
            Type::String | Type::Null => return Ok(of.to_owned()),
            _ if self.is_strict && ty.is_number() && !ty.is_floating() => {
                return Ok(format!("exact_number({digits}, {})", python::kind(ty)));
            }
            Type::Boolean => format!("boolean({of}, [\"true\"], [\"false\"])"),
            _ => from_text(digits, ty, if ty.is_floating() { Loss::Test } else { Loss::Refused })?,
        };
        Ok(if self.is_strict { format!("required({of}, {value}, {})", python::kind(ty)) } else { value })
    }
}

/// The fields of declared structs, at any depth.
fn declared_names(layout: &ReadSchema) -> Vec<&str> {
    match layout {
        ReadSchema::List { element: inner, .. } | ReadSchema::Map { value: inner, .. } => declared_names(inner),
        ReadSchema::Struct(object) if object.is_declared => {
            let inner = object.fields.values().flat_map(|field| declared_names(&field.schema));
            object.fields.keys().map(String::as_str).chain(inner).collect()
        }
        _ => vec![],
    }
}

/// The value of a Parse node's column.
pub fn parsed(of: &str, parser: &ParseOptions, layout: &ReadSchema) -> Result<String> {
    if parser.on_error == OnError::Reject {
        return refuse("send bad texts to a rejected port");
    }
    let is_strict = parser.on_error == OnError::Fail;
    let has_decimal_commas = parser.typing == Typing::Delimited && parser.delimiter == ";";
    let decoder = Decoder { typing: parser.typing, is_strict, has_decimal_commas };
    let (names, is_xml) = (declared_names(layout), parser.typing == Typing::Xml);
    let of = &if names.is_empty() || parser.typing == Typing::Delimited {
        of.to_owned()
    } else {
        let names: Vec<String> =
            names.iter().map(|name| text(if is_xml { name.trim_start_matches('@') } else { name })).collect();
        format!("same_case({of}, [{}], is_xml={})", names.join(", "), flag(is_xml))
    };
    let raw = match (parser.typing, layout) {
        // This wraps a whole text, and tells broken syntax from a lone value.
        (Typing::Json, ReadSchema::List { element, .. }) if layout.is_declared() => {
            let elements = text(&format!("array<{}>", decoder.raw(element)));
            let raw = format!("parse_json({of}, {elements}, {})", flag(is_strict));
            return each(&raw, &layout.ty(), |one| decoder.decoded(one, element));
        }
        (Typing::Json, _) if decoder.is_wrapped(layout) => format!("trimmed(unless_blank({of}))"),
        (Typing::Json, _) => format!("parse_json({of}, {}, {})", text(&decoder.raw(layout)), flag(is_strict)),
        (Typing::Xml, ReadSchema::Struct(roots)) if roots.fields.len() == 1 => {
            let bare = format!("F.regexp_replace(plain_xml(unless_blank({of})), r\"\\A\\s*<\\?xml[^>]*>\", \"\")");
            let wrapped = format!("F.concat(F.lit(\"<row>\"), {bare}, F.lit(\"</row>\"))");
            let mode = if is_strict { "FAILFAST" } else { "PERMISSIVE" };
            format!("F.from_xml({wrapped}, {}, dict(mode=\"{mode}\", {XML_OPTIONS}))", text(&decoder.raw(layout)))
        }
        (Typing::Delimited, ReadSchema::Struct(row)) => {
            let names: Vec<String> = row.fields.keys().map(|name| text(name)).collect();
            format!(
                "parse_delimited({of}, {}, [{}], header={}, declared={})",
                text(&parser.delimiter),
                names.join(", "),
                flag(parser.header),
                flag(row.is_declared)
            )
        }
        _ => return refuse(format!("parse this into {}", layout.ty().brief())),
    };
    Ok(match decoder.decoded("_raw", layout)? {
        same if same == "_raw" => raw,
        decoded => format!("(lambda _raw: {decoded})({raw})"),
    })
}
