//! Finds the nodes and columns that expressions refer to, as in `orders@id` and `prices#lookup(sku)`.

use std::collections::HashSet;

use serde_json::Value;

use crate::expr::syntax::Span;
use crate::expr::syntax::lexer::{Token, tokens};
use crate::flow::{Flow, Node};
use crate::nodes::{Editor, Setting};

/// Finds each name that is followed by one of `symbols`, with its span.
pub fn names_before(text: &str, symbols: &[&'static str]) -> Vec<(String, Span)> {
    let mut names = vec![];
    if !symbols.iter().any(|symbol| text.contains(symbol)) {
        return names;
    }
    let tokens = tokens(text).unwrap_or_default();
    for (index, pair) in tokens.windows(2).enumerate() {
        // In `split@output@column`, the second name is not a node's.
        let is_qualified = index > 0 && tokens[index - 1].0 == Token::Symbol("@");
        if let [(Token::Word(name) | Token::Braced(name), span), (Token::Symbol(symbol), _)] = pair
            && symbols.contains(symbol)
            && !is_qualified
        {
            names.push((name.clone(), span.clone()));
        }
    }
    names
}

/// The settings of a node's kind. A node of an unknown kind has none.
pub fn settings_of(node: &Node) -> &'static [&'static Setting] {
    crate::nodes::kind(&node.kind).map_or(&[], |kind| kind.settings)
}

fn expressions(node: &Node) -> impl Iterator<Item = &str> {
    let values =
        settings_of(node).iter().filter(|setting| setting.holds_expressions()).map(|setting| setting.raw(node));
    values
        .flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice))
        .filter_map(Value::as_str)
}

/// Every word that could name a column in the settings of the nodes downstream of a source, in lower case.
pub fn columns_named_after(flow: &Flow, source: &str) -> HashSet<String> {
    let mut names = HashSet::new();
    for node in flow.nodes.iter().filter(|node| node.name != source && flow.upstream(&node.name).contains(source)) {
        for setting in
            settings_of(node).iter().filter(|setting| setting.editor == Editor::Column && setting.is_set(node))
        {
            names.extend(setting.raw(node).as_str().map(str::to_lowercase));
        }
        for text in expressions(node) {
            let tokens = tokens(text).unwrap_or_default();
            for (index, pair) in tokens.windows(2).enumerate() {
                // A word is a function before a bracket, a new column before `=`, and a type after `as`.
                let is_type = index > 0 && tokens[index - 1].0 == Token::Word("as".into());
                let is_column = !is_type && !matches!(pair[1].0, Token::Symbol("(" | "="));
                if is_column && let Token::Word(name) | Token::Braced(name) = &pair[0].0 {
                    names.insert(name.trim().to_lowercase());
                }
            }
        }
    }
    names
}

/// The names of the caches that a node's expressions read, sorted.
pub fn caches_read(node: &Node) -> Vec<String> {
    let mut names: Vec<String> =
        expressions(node).flat_map(|text| names_before(text, &["#"])).map(|(name, _)| name).collect();
    names.sort();
    names.dedup();
    names
}
