//! The nodes that expressions name, as in `orders@id` and `prices#lookup(sku)`.

use std::collections::HashSet;

use serde_json::Value;

use crate::expr::syntax::Span;
use crate::expr::syntax::lexer::{Token, tokens};
use crate::flow::{Flow, Node};
use crate::nodes::Editor;
use crate::value::quote_name;

/// Each name that stands before one of `signs`, and where.
fn named_before(text: &str, signs: &[&'static str]) -> Vec<(String, Span)> {
    let tokens = if signs.iter().any(|sign| text.contains(sign)) { tokens(text).unwrap_or_default() } else { vec![] };
    let named = |place: usize| match (&tokens[place], &tokens[place + 1].0) {
        // In `split@output@column`, the second name is not a node's.
        _ if place > 0 && tokens[place - 1].0 == Token::Symbol("@") => None,
        ((Token::Word(name) | Token::Braced(name), span), Token::Symbol(sign)) if signs.contains(sign) => {
            Some((name.clone(), span.clone()))
        }
        _ => None,
    };
    (0..tokens.len().saturating_sub(1)).filter_map(named).collect()
}

fn expression_keys(node: &Node) -> impl Iterator<Item = &'static str> + use<> {
    let settings = crate::nodes::kind(&node.kind).map_or(&[][..], |kind| kind.settings);
    settings.iter().filter(|setting| setting.holds_expressions()).map(|setting| setting.key)
}

fn expressions(node: &Node) -> impl Iterator<Item = &str> {
    let values = expression_keys(node).filter_map(|key| node.settings.get(key));
    values
        .flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice))
        .filter_map(Value::as_str)
}

/// Every word that could be a column in the settings of the nodes after a source, in small letters.
pub fn columns_named_after(flow: &Flow, source: &str) -> HashSet<String> {
    let mut names = HashSet::new();
    for node in flow.nodes.iter().filter(|node| node.name != source && flow.upstream(&node.name).contains(source)) {
        let settings = crate::nodes::kind(&node.kind).map_or(&[][..], |kind| kind.settings);
        let chosen = settings.iter().filter(|setting| setting.editor == Editor::Column);
        names.extend(chosen.filter_map(|setting| setting.text(node)).map(str::to_lowercase));
        for text in expressions(node) {
            let tokens = tokens(text).unwrap_or_default();
            for (index, pair) in tokens.windows(2).enumerate() {
                // A word is a function before a bracket, a new column before `=`, and a type after `as`.
                let is_type = index > 0 && tokens[index - 1].0 == Token::Word("as".into());
                let is_column = !is_type && !matches!(pair[1].0, Token::Symbol("(" | "="));
                if let (Token::Word(name) | Token::Braced(name), true) = (&pair[0].0, is_column) {
                    names.insert(name.trim().to_lowercase());
                }
            }
        }
    }
    names
}

pub fn renamed_in(text: &str, new_name: impl Fn(&str) -> Option<String>) -> String {
    let mut renamed = text.to_owned();
    for (name, span) in named_before(text, &["@", "#"]).into_iter().rev() {
        new_name(&name).inspect(|new| renamed.replace_range(span, &quote_name(new)));
    }
    renamed
}

pub fn caches_read(node: &Node) -> Vec<String> {
    let mut names: Vec<String> =
        expressions(node).flat_map(|text| named_before(text, &["#"])).map(|(name, _)| name).collect();
    names.sort();
    names.dedup();
    names
}

/// The settings that change when nodes get the names that `new_name` gives.
pub fn renamed(node: &Node, new_name: impl Fn(&str) -> Option<String>) -> Vec<(String, Value)> {
    let in_text =
        |value: &Value| value.as_str().map_or_else(|| value.clone(), |text| renamed_in(text, &new_name).into());
    let changed = |key: &str| {
        let old = node.settings.get(key)?;
        let new = old.as_array().map_or_else(|| in_text(old), |lines| lines.iter().map(in_text).collect());
        (new != *old).then(|| (key.to_owned(), new))
    };
    expression_keys(node).filter_map(changed).collect()
}
