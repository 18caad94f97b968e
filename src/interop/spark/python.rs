//! Prints Python literals, column names and Spark types, and selects the helper functions that a script uses.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::diagnostics::messages;
use crate::expr::HiddenColumn;
use crate::value::Type;
use crate::value::formulas::FormulaGuard;

/// The definitions that a script may use, separated by two blank lines.
static HELPERS: LazyLock<String> = LazyLock::new(|| {
    let define = |(guard, variable): (FormulaGuard, &str)| {
        format!("\n\n{variable} = r\"{}\"\n", guard.pattern().unwrap_or_default())
    };
    include_str!("helpers.py").to_owned() + &FORMULA_VARIABLES.map(define).concat()
});
/// The code at the start of every script, which parses its arguments and starts Spark.
pub const OPENING: &str = include_str!("opening.py");
const KEYWORDS: &str = "False None True and as assert async await break class continue def del elif else except finally for from \
    global if import in is lambda nonlocal not or pass raise return try while with yield";

/// A string literal. Characters that are not plainly visible are escaped.
pub fn text(value: &str) -> String {
    let mut literal = String::from('"');
    for ch in value.chars() {
        match ch {
            '"' | '\\' => literal.extend(['\\', ch]),
            '\n' => literal.push_str("\\n"),
            ' '..='~' => literal.push(ch),
            letter if letter.is_alphanumeric() => literal.push(letter),
            ..='\u{ffff}' => literal += &format!("\\u{:04x}", u32::from(ch)),
            _ => literal += &format!("\\U{:08x}", u32::from(ch)),
        }
    }
    literal + "\""
}

pub fn flag(value: bool) -> &'static str {
    if value { "True" } else { "False" }
}

/// The variables for the patterns of the formula guards, so that a script holds each only once.
const FORMULA_VARIABLES: [(FormulaGuard, &str); 2] =
    [(FormulaGuard::Executable, "FORMULA"), (FormulaGuard::AnyPrefix, "ANY_FORMULA")];

/// The variable that holds a formula guard's pattern, or `None` if the guard is off.
pub fn formula(guard: FormulaGuard) -> Option<&'static str> {
    FORMULA_VARIABLES.iter().find(|(known, _)| *known == guard).map(|(_, variable)| *variable)
}

/// A column's name as a literal. A hidden column gets a printable name.
pub fn name(column: &str) -> String {
    text(&HiddenColumn::label(column).map_or_else(|| column.to_owned(), |word| format!("_flowmill {word}")))
}

pub fn column(column: &str) -> String {
    format!("col({})", name(column))
}

/// A value under a column's name. The alias is left out if the value is that column.
pub fn aliased(value: &str, column_name: &str) -> String {
    if value == column(column_name) { value.to_owned() } else { format!("{value}.alias({})", name(column_name)) }
}

/// The items between `opening` and `closing`, separated by commas. A long list has one item on each line.
pub fn listed(opening: &str, items: &[String], closing: &str) -> String {
    const MAX_INLINE_BYTES: usize = 90;
    let inline = items.join(", ");
    if inline.len() <= MAX_INLINE_BYTES && !inline.contains('\n') {
        return format!("{opening}{inline}{closing}");
    }
    let lines: String = items.iter().map(|item| format!("    {},\n", item.replace('\n', "\n    "))).collect();
    format!("{opening}\n{lines}{closing}")
}

/// A struct type in Spark's DDL, from its fields' names and types.
pub fn structure<'a>(fields: impl Iterator<Item = (&'a str, String)>) -> String {
    let fields: Vec<String> = fields.map(|(name, ty)| format!("`{}`:{ty}", name.replace('`', "``"))).collect();
    format!("struct<{}>", fields.join(","))
}

/// A type in Spark's DDL. The null type becomes text, since no file can hold Spark's own null type.
pub fn ddl(ty: &Type) -> String {
    match ty {
        Type::Null => "string".into(),
        Type::Array(element) => format!("array<{}>", ddl(element)),
        Type::Map(value) => format!("map<string,{}>", ddl(value)),
        Type::Struct(fields) => structure(fields.iter().map(|(name, ty)| (name, ddl(ty)))),
        plain => plain.to_string(),
    }
}

pub fn type_literal(ty: &Type) -> String {
    text(&ddl(ty))
}

/// The identifiers in some code that could name a definition. Strings, comments and attributes are skipped.
fn names_in(code: &str) -> HashSet<&str> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s:""".*?""")|"(?:[^"\\\n]|\\.)*"|#.*|\.\w+|(\w+)"#).expect("the pattern is valid")
    });
    TOKEN.captures_iter(code).filter_map(|token| Some(token.get(1)?.as_str())).collect()
}

/// The name and the code of each helper.
fn definitions() -> impl Iterator<Item = (&'static str, &'static str)> {
    HELPERS.split("\n\n\n").skip(1).map(|code| {
        let first = code.lines().find(|line| !line.starts_with('#')).unwrap_or_default();
        (first.trim_start_matches("def ").split(['(', ' ']).next().unwrap_or_default(), code.trim_end())
    })
}

/// The helpers that `code` uses, directly or through other helpers.
pub fn helpers_for(code: &str) -> Vec<&'static str> {
    let mut used = HashSet::new();
    let mut pending = vec![code];
    while let Some(code) = pending.pop() {
        let names = names_in(code);
        for (name, definition) in definitions() {
            if names.contains(name) && used.insert(name) {
                pending.push(definition);
            }
        }
    }
    definitions().filter(|(name, _)| used.contains(name)).map(|(_, code)| code).collect()
}

/// The names that are taken in a script.
pub struct Variables(HashSet<String>);

impl Default for Variables {
    fn default() -> Self {
        let defined = definitions().map(|(name, _)| name).chain(names_in(OPENING));
        let built_in = "os re sys urllib fnmatch F Window Column DataType len str range enumerate print dict min any chr zip sorted list".split(' ');
        Self(defined.chain(built_in).chain(KEYWORDS.split_whitespace()).map(str::to_owned).collect())
    }
}

impl Variables {
    /// Takes an unused variable name that resembles `preferred`.
    pub fn claim(&mut self, preferred: &str) -> String {
        let word = preferred.replace(|ch: char| !ch.is_ascii_alphanumeric(), "_");
        let word =
            if word.starts_with(|first: char| first.is_ascii_alphabetic()) { word } else { format!("rows_{word}") };
        let name = messages::unused_name(&word, |name| self.0.contains(name));
        self.0.insert(name.clone());
        name
    }
}
