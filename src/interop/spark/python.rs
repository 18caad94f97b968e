//! Text, names and types as a script spells them.

use std::collections::HashSet;
use std::fmt::Write;
use std::sync::LazyLock;

use regex::Regex;

use crate::diagnostics::messages;
use crate::expr::HiddenColumn;
use crate::value::Type;
use crate::value::formulas::FormulaGuard;

static HELPERS: LazyLock<String> = LazyLock::new(|| {
    let define = |(guard, variable): (FormulaGuard, &str)| {
        format!("\n\n{variable} = r\"{}\"\n", guard.pattern().unwrap_or_default())
    };
    include_str!("helpers.py").to_owned() + &FORMULAS.map(define).concat()
});
pub const OPENING: &str = include_str!("opening.py");
const KEYWORDS: &str = "False None True and as assert async await break class continue def del elif else except finally for from \
    global if import in is lambda nonlocal not or pass raise return try while with yield";

/// A string literal. Whatever is not plainly visible is escaped.
pub fn text(value: &str) -> String {
    let mut literal = String::from('"');
    for sign in value.chars() {
        match sign {
            '"' | '\\' => literal.extend(['\\', sign]),
            '\n' => literal.push_str("\\n"),
            _ if sign == ' ' || sign.is_ascii_graphic() || sign.is_alphanumeric() => literal.push(sign),
            _ if sign <= '\u{ffff}' => _ = write!(literal, "\\u{:04x}", u32::from(sign)),
            _ => _ = write!(literal, "\\U{:08x}", u32::from(sign)),
        }
    }
    literal + "\""
}

pub fn flag(value: bool) -> &'static str {
    if value { "True" } else { "False" }
}

/// The variables for the patterns of the formula guards, which a script spells only once.
const FORMULAS: [(FormulaGuard, &str); 2] =
    [(FormulaGuard::Executable, "FORMULA"), (FormulaGuard::AnyPrefix, "ANY_FORMULA")];

pub fn formula(guard: FormulaGuard) -> Option<&'static str> {
    FORMULAS.iter().find(|(own, _)| *own == guard).map(|(_, variable)| *variable)
}

/// A column's name as a literal.
pub fn name(column: &str) -> String {
    text(&HiddenColumn::label(column).map_or_else(|| column.to_owned(), |word| format!("_flowmill {word}")))
}

pub fn column(column: &str) -> String {
    format!("col({})", name(column))
}

pub fn aliased(value: &str, column_name: &str) -> String {
    if value == column(column_name) { value.to_owned() } else { format!("{value}.alias({})", name(column_name)) }
}

/// `opening` and `closing` around the items, with an item a line where they are long.
pub fn listed(opening: &str, items: &[String], closing: &str) -> String {
    const LONGEST_INLINE: usize = 90;
    match items.join(", ") {
        short if short.len() <= LONGEST_INLINE && !short.contains('\n') => format!("{opening}{short}{closing}"),
        _ => format!(
            "{opening}\n{}{closing}",
            items.iter().map(|item| format!("    {},\n", item.replace('\n', "\n    "))).collect::<String>()
        ),
    }
}

pub fn structure<'a>(fields: impl Iterator<Item = (&'a str, String)>) -> String {
    format!(
        "struct<{}>",
        fields.map(|(name, ty)| format!("`{}`:{ty}", name.replace('`', "``"))).collect::<Vec<_>>().join(",")
    )
}

/// A type in Spark's DDL. What was never filled is text, since no file can hold Spark's type for that.
pub fn ddl(ty: &Type) -> String {
    match ty {
        Type::Null => "string".into(),
        Type::Array(element) => format!("array<{}>", ddl(element)),
        Type::Map(value) => format!("map<string,{}>", ddl(value)),
        Type::Struct(fields) => structure(fields.iter().map(|(name, ty)| (name, ddl(ty)))),
        plain => plain.to_string(),
    }
}

pub fn kind(ty: &Type) -> String {
    text(&ddl(ty))
}

/// The words of some code that could name a definition: not those in texts or comments, nor after a dot.
fn names_in(code: &str) -> HashSet<&str> {
    static PIECES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s:""".*?""")|"(?:[^"\\\n]|\\.)*"|#.*|\.\w+|(\w+)"#).expect("the pattern is valid")
    });
    PIECES.captures_iter(code).filter_map(|piece| Some(piece.get(1)?.as_str())).collect()
}

fn definitions() -> impl Iterator<Item = (&'static str, &'static str)> {
    HELPERS.split("\n\n\n").skip(1).map(|code| {
        let first = code.lines().find(|line| !line.starts_with('#')).unwrap_or_default();
        (first.trim_start_matches("def ").split(['(', ' ']).next().unwrap_or_default(), code.trim_end())
    })
}

/// The definitions that `code` uses, and those that they do.
pub fn helpers_for(code: &str) -> Vec<&'static str> {
    let (mut used, mut pending): (HashSet<&str>, _) = (HashSet::new(), vec![code]);
    while let Some(code) = pending.pop() {
        let names = names_in(code);
        pending
            .extend(definitions().filter(|(name, _)| names.contains(name) && used.insert(name)).map(|(_, code)| code));
    }
    definitions().filter(|(name, _)| used.contains(name)).map(|(_, code)| code).collect()
}

/// Gives out the script's variables.
pub struct Variables(HashSet<String>);

impl Default for Variables {
    fn default() -> Self {
        let defined = definitions().map(|(name, _)| name).chain(names_in(OPENING));
        let built_in = "os re sys urllib fnmatch F Window Column DataType len str range enumerate print dict min any chr zip sorted list".split(' ');
        Self(defined.chain(built_in).chain(KEYWORDS.split_whitespace()).map(str::to_owned).collect())
    }
}

impl Variables {
    pub fn claim(&mut self, wanted: &str) -> String {
        let word = wanted.replace(|sign: char| !sign.is_ascii_alphanumeric(), "_");
        let word =
            if word.starts_with(|first: char| first.is_ascii_alphabetic()) { word } else { format!("rows_{word}") };
        let name = messages::unused_name(&word, |name| self.0.contains(name));
        self.0.insert(name.clone());
        name
    }
}
