//! What could be typed at the cursor, and which function the cursor is in. Draws nothing.

use std::ops::Range;

use crate::expr::functions::{self, Function};
use crate::expr::syntax::lexer::{Token, tokens};
use crate::expr::syntax::parser;
use crate::expr::{ExprContext, Parameters, Scope};
use crate::flow::Flow;
use crate::value::{Fields, Type, quote_name};

const MAX_OFFERED: usize = 8;

#[derive(Clone)]
pub struct Offer {
    pub label: String,
    pub detail: String,
    pub inserted: String,
}

/// The bytes that an offer replaces, and the offers.
pub fn offers(
    before_cursor: &str,
    columns: Option<&Fields>,
    flow: &Flow,
    place: ExprContext,
) -> (Range<usize>, Vec<Offer>) {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let head = before_cursor.trim_end_matches(is_word);
    let (typed, replaced) = (before_cursor[head.len()..].to_lowercase(), head.len()..before_cursor.len());
    let fields = |fields: &Fields| -> Vec<Offer> {
        fields
            .iter()
            .map(|(name, ty)| Offer { label: name.into(), detail: ty.brief(), inserted: quote_name(name).into() })
            .collect()
    };
    let is_in_text = tokens(head).is_err();
    let all = if is_in_text || typed.starts_with(|c: char| c.is_ascii_digit()) {
        vec![]
    } else if head.ends_with('$') && !head.ends_with("$$") {
        flow.parameters
            .iter()
            .map(|(name, it)| Offer { label: name.clone(), detail: it.ty.clone(), inserted: name.clone() })
            .collect()
    } else if let Some(before) = head.strip_suffix('#') {
        let is_of_cache = before.ends_with(|c: char| is_word(c) || c == '}');
        let words: &[&str] = if is_of_cache {
            &["lookup(", "mlookup(", "output()", "outputs()"]
        } else {
            &["item", "index", "acc", "result", "key", "value", "item1", "item2"]
        };
        words
            .iter()
            .map(|word| Offer { label: (*word).into(), detail: String::new(), inserted: (*word).into() })
            .collect()
    } else if let Some(path) = head.strip_suffix('.') {
        let parent =
            columns.and_then(|columns| Scope::new(columns, &Parameters::new()).path(&trailing_path(path)?).ok());
        match parent.as_ref().map(|parent| parent.ty.innermost()) {
            Some(Type::Struct(inner)) => fields(inner),
            // Flatten spreads a struct into columns that are named by path.
            _ => {
                let prefix = trailing_path(path).unwrap_or_default().join(".") + ".";
                let spread = columns
                    .into_iter()
                    .flat_map(Fields::iter)
                    .filter_map(|(name, ty)| Some((name.strip_prefix(&prefix)?.to_owned(), ty.clone())));
                fields(&spread.collect())
            }
        }
    } else if typed.is_empty() {
        vec![]
    } else if head.ends_with(" as ") {
        Type::SIMPLE
            .iter()
            .map(|ty| Offer { label: ty.to_string(), detail: "type".into(), inserted: ty.to_string() })
            .collect()
    } else {
        let callable = functions::all().iter().filter(|function| function.is_allowed_in(place));
        let calls = callable.map(|it| Offer {
            label: it.name.into(),
            detail: "function".into(),
            inserted: format!("{}(", it.name),
        });
        columns.map(fields).unwrap_or_default().into_iter().chain(calls).collect()
    };
    let is_typed_out = all.iter().any(|offer| offer.inserted == before_cursor[head.len()..]);
    let mut matching: Vec<Offer> =
        all.into_iter().filter(|offer| !is_typed_out && offer.label.to_lowercase().contains(&typed)).collect();
    matching.sort_by_key(|offer| !offer.label.to_lowercase().starts_with(&typed));
    matching.truncate(MAX_OFFERED);
    (replaced, matching)
}

/// The longest path that the text ends with.
fn trailing_path(text: &str) -> Option<Vec<String>> {
    const LONGEST_PATH: usize = 200;
    let starts = text.char_indices().map(|(place, _)| place).filter(|place| place + LONGEST_PATH >= text.len());
    starts.into_iter().find_map(|start| parser::path(&text[start..]).ok()).map(|path| path.names)
}

/// The innermost call that is still open.
pub fn enclosing_function(before_cursor: &str) -> Option<&'static Function> {
    let tokens = tokens(before_cursor).or_else(|_| tokens(&format!("{before_cursor}'"))).ok()?;
    let (mut open, mut last_word) = (Vec::new(), None);
    for (token, _) in &tokens {
        match token {
            Token::Symbol("(" | "@(") => open.push(last_word),
            Token::Symbol(")") => _ = open.pop(),
            _ => {}
        }
        last_word = if let Token::Word(word) = token { Some(word) } else { None };
    }
    open.into_iter().flatten().rev().find_map(|name| functions::find(name).ok())
}
