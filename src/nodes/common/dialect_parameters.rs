//! Parameters in the settings that describe a file's layout, such as its delimiter or its sheet.

use serde_json::Value;

use super::paths;
use super::quoting::QuotingConfig;
use super::read_settings::ReadConfig;
use crate::diagnostics::Result;
use crate::flow::{Node, template};
use crate::nodes::{BuildContext, Setting};

/// A sink's settings have the same keys.
const SETTINGS: [&Setting; 7] = [
    &ReadConfig::DELIMITER.setting,
    &QuotingConfig::QUOTE.setting,
    &QuotingConfig::ESCAPE.setting,
    &QuotingConfig::NULL_VALUE.setting,
    &ReadConfig::ENCODING.setting,
    &ReadConfig::SHEET.setting,
    &ReadConfig::RANGE.setting,
];

/// The settings of a source or a sink that have a parameter in them.
pub fn settings_with_parameters(node: &Node) -> impl Iterator<Item = &'static Setting> {
    let has_parameters = |setting: &&Setting| template::has_parameters(&setting.raw(node).to_string());
    SETTINGS.into_iter().filter(|_| paths::is_source_or_sink(node)).filter(has_parameters)
}

/// The node that is being built, with the parameters' values in those settings.
pub fn filled(context: &BuildContext) -> Result<Node> {
    let mut node = context.node.clone();
    for setting in settings_with_parameters(context.node) {
        let values = match &mut node.settings[setting.key.as_str()] {
            Value::Array(values) => values.as_mut_slice(),
            value => std::slice::from_mut(value),
        };
        for value in values {
            if let Value::String(text) = value {
                *text = context.connection_resolver().text(text).map_err(|error| setting.error(error))?;
            }
        }
    }
    Ok(node)
}
