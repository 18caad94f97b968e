//! The list of all functions, and the ways to find one.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::{
    Func, Function, aggregate, arithmetic, cache, cast, coercion, collection, columns_by_name, conversion, datetime,
    encoding, excel_names, hash, lambdas, logic, maps, marks, regular_expressions, statistics, text, window,
};
use crate::diagnostics::{Error, ErrorKind, Result};
use crate::expr::Expr;

/// A group of related functions, which is a section of the manual.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Arithmetic,
    Logic,
    Text,
    Patterns,
    Conversion,
    Encodings,
    Hashes,
    Dates,
    Arrays,
    Maps,
    Lambdas,
    ColumnsByName,
    Marks,
    Caches,
    Aggregates,
    Statistics,
    Windows,
    /// Functions that only nodes and other functions call. The manual leaves them out.
    Internal,
}

impl std::fmt::Display for Family {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(match self {
            Self::Arithmetic => "Arithmetic",
            Self::Logic => "Logic and comparison",
            Self::Text => "Text",
            Self::Patterns => "Patterns",
            Self::Conversion => "Conversion",
            Self::Encodings => "Bytes and encodings",
            Self::Hashes => "Hashes and generated values",
            Self::Dates => "Dates and times",
            Self::Arrays => "Arrays",
            Self::Maps => "Maps",
            Self::Lambdas => "For each element",
            Self::ColumnsByName => "Columns by name",
            Self::Marks => "Marks on rows",
            Self::Caches => "Caches",
            Self::Aggregates => "Aggregates",
            Self::Statistics => "Statistics",
            Self::Windows => "Windows",
            Self::Internal => "Internal",
        })
    }
}

type Entries = fn() -> Vec<Function>;

const FAMILIES: &[(Family, Entries)] = &[
    (Family::Arithmetic, arithmetic::functions),
    (Family::Logic, logic::functions),
    (Family::Text, text::functions),
    (Family::Patterns, regular_expressions::functions),
    (Family::Conversion, conversion::functions),
    (Family::Encodings, encoding::functions),
    (Family::Hashes, hash::functions),
    (Family::Dates, datetime::functions),
    (Family::Arrays, collection::functions),
    (Family::Maps, maps::functions),
    (Family::Lambdas, lambdas::functions),
    (Family::ColumnsByName, columns_by_name::functions),
    (Family::Marks, marks::functions),
    (Family::Caches, cache::functions),
    (Family::Aggregates, aggregate::functions),
    (Family::Statistics, statistics::functions),
    (Family::Windows, window::functions),
];

static PUBLIC: LazyLock<Vec<Function>> = LazyLock::new(|| {
    let mut functions = Vec::new();
    for &(family, entries) in FAMILIES {
        functions.extend(entries().into_iter().map(|entry| Function { family, ..entry }));
    }
    functions
});

static INTERNAL: LazyLock<[Function; 4]> = LazyLock::new(|| {
    [cast::cast_function(), cast::counted_cast_function(), coercion::nearest_double_function(), marks::stop_function()]
});

static BY_NAME: LazyLock<HashMap<String, &Function>> =
    LazyLock::new(|| PUBLIC.iter().map(|function| (function.name.to_lowercase(), function)).collect());

static BY_ID: LazyLock<HashMap<Func, &Function>> =
    LazyLock::new(|| PUBLIC.iter().chain(INTERNAL.iter()).map(|function| (function.id, function)).collect());

/// The functions that an expression can name, in the order of the manual.
pub fn all() -> &'static [Function] {
    &PUBLIC
}

/// The function that an expression means by `name`, ignoring case.
pub fn find(name: &str) -> Result<&'static Function> {
    let unknown = || {
        let error = Error::unknown(ErrorKind::Flow, "function", name, all().iter().map(|function| function.name));
        match excel_names::hint(name) {
            Some(hint) => error.with_hint(hint),
            None => error,
        }
    };
    BY_NAME.get(&name.to_lowercase()).copied().ok_or_else(unknown)
}

/// Builds a type-checked call of a function on arguments that are already checked.
pub fn call(id: Func, args: Vec<Expr>) -> Result<Expr> {
    id.function().bind(args)
}

impl Func {
    pub(super) fn function(self) -> &'static Function {
        BY_ID[&self]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_id_has_exactly_one_entry() {
        for id in Func::ALL {
            assert_eq!(PUBLIC.iter().chain(INTERNAL.iter()).filter(|function| function.id == *id).count(), 1, "{id:?}");
        }
    }

    #[test]
    fn a_name_finds_its_function_in_any_case_unless_it_is_internal() {
        for function in all() {
            assert_eq!(find(&function.name.to_uppercase()), Ok(function));
        }
        for function in INTERNAL.iter() {
            assert!(find(function.name).is_err(), "{function:?}");
        }
    }
}
