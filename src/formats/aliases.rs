//! Other names for a table's columns, so that a column which some files rename is read as one.

use std::collections::HashMap;

use serde_json::Value;

use super::io::input::Input;
use super::keys;
use crate::diagnostics::messages::{one_line, quoted};
use crate::diagnostics::{Error, Fix, Result};

/// Pairs of a name in a file and the column that it is read as.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ColumnAliases(pub Vec<(String, String)>);

/// A name without its case and the white space around it, as a table's columns are compared.
pub fn folded(name: &str) -> String {
    name.trim().to_lowercase()
}

impl ColumnAliases {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns these aliases and more. An earlier alias follows its column if that now gets another name.
    pub fn with(&self, added: &[(String, String)]) -> Self {
        let mut pairs = self.0.clone();
        for (alias, column) in added {
            pairs.retain(|(earlier, _)| folded(earlier) != folded(alias));
            for (_, target) in pairs.iter_mut().filter(|(_, target)| target == alias) {
                target.clone_from(column);
            }
        }
        pairs.extend_from_slice(added);
        pairs.retain(|(alias, column)| alias != column);
        Self(pairs)
    }

    pub fn without(&self, alias: &str) -> Self {
        Self(self.0.iter().filter(|(own, _)| own != alias).cloned().collect())
    }

    /// The value of the setting, which is null if there is no alias.
    pub fn to_json(&self) -> Value {
        if self.is_empty() { Value::Null } else { self.0.iter().cloned().collect() }
    }

    /// The fix that adds these aliases.
    pub fn fix(&self, added: &[(String, String)]) -> Fix {
        let pairs: Vec<String> =
            added.iter().map(|(alias, column)| format!("{} as {}", quoted(alias), quoted(column))).collect();
        let label = format!("Read {}", one_line(&pairs.join(" and "), 200));
        Fix::new(label, keys::COLUMN_ALIASES, self.with(added).to_json())
    }

    fn find(&self, name: &str) -> Option<&(String, String)> {
        let exact = self.0.iter().find(|(alias, _)| alias == name);
        exact.or_else(|| self.0.iter().find(|(alias, _)| folded(alias) == folded(name)))
    }

    /// Replaces each alias among a table's names. It fails if two columns would become one, which would lose the values
    /// of one of them.
    pub(super) fn apply(&self, input: &Input, names: &mut [String]) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let written = names.to_vec();
        let mut seen = HashMap::new();
        for (name, original) in names.iter_mut().zip(&written) {
            let pair = self.find(original);
            if let Some((_, column)) = pair {
                name.clone_from(column);
            }
            if let Some((earlier, earlier_pair)) = seen.insert(folded(name), (original, pair))
                && let Some((alias, column)) = pair.or(earlier_pair)
            {
                let message = format!(
                    "{} has both {} and {}, so they cannot be read as the one column {}",
                    input.display_name,
                    quoted(earlier),
                    quoted(original),
                    quoted(column)
                );
                let label = format!("Keep {} as a column of its own", quoted(alias));
                let fix = Fix::new(label, keys::COLUMN_ALIASES, self.without(alias).to_json());
                return Err(Error::data(message).with_fixes([fix]));
            }
        }
        Ok(())
    }
}
