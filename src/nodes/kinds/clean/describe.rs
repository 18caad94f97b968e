//! A step in words, for the list of steps and the node's card.

use super::step::{Action, CellValue, DatePart, Step, TextPart};
use crate::diagnostics::messages::{counted, one_line, quoted};
use crate::nodes::Choice;

/// How many names or values a description lists before it counts the rest.
const MAX_LISTED: usize = 3;
const MAX_EXPRESSION_CHARS: usize = 60;

impl Action {
    /// The action's name in a menu.
    pub fn title(&self) -> &'static str {
        match self {
            Self::Trim => "Trim",
            Self::LowerCase => "Lower case",
            Self::UpperCase => "Upper case",
            Self::TitleCase => "Title case",
            Self::ReplaceValues { .. } => "Replace values",
            Self::ReplaceText { .. } => "Replace text",
            Self::FillDown => "Fill down",
            Self::FillUp => "Fill up",
            Self::FillEmpty { .. } => "Fill empty cells",
            Self::Split { .. } => "Split",
            Self::Merge { .. } => "Merge",
            Self::Extract { .. } => "Extract",
            Self::RemoveDuplicates => "Remove duplicates",
            Self::RemoveEmptyRows => "Remove empty rows",
            Self::KeepValues { .. } => "Keep values",
            Self::DropValues { .. } => "Drop values",
            Self::Round { .. } => "Round",
            Self::DatePart { .. } => "Date part",
            Self::Conditional { .. } => "Conditional column",
            Self::Formula { .. } => "Formula",
            Self::ChangeType { .. } => "Change type",
            Self::Rename { .. } => "Rename",
            Self::Reorder => "Reorder",
            Self::Drop => "Drop",
            Self::Unreadable { .. } => "Unreadable step",
        }
    }
}

impl Step {
    /// One line on what the step does, such as `Split Address at ", " into Street, Town`.
    pub fn description(&self) -> String {
        let title = self.action.title();
        let columns = listed(self.columns.iter().cloned());
        let named = |into: &str| if into.is_empty() { String::new() } else { format!(" as {into}") };
        match &self.action {
            Action::Trim | Action::FillDown | Action::FillUp | Action::Drop => format!("{title} {columns}"),
            Action::LowerCase | Action::UpperCase | Action::TitleCase => {
                format!("Change {columns} to {}", title.to_lowercase())
            }
            Action::ReplaceValues { values } => match values.as_slice() {
                [(old, new)] => format!("Replace {} with {} in {columns}", quoted(old), describe_value(new)),
                _ => format!("Replace {} in {columns}", counted(values.len() as u64, "value")),
            },
            Action::ReplaceText { find, with } if with.is_empty() => format!("Remove {} from {columns}", quoted(find)),
            Action::ReplaceText { find, with } => {
                format!("Replace the text {} with {} in {columns}", quoted(find), quoted(with))
            }
            Action::FillEmpty { with } => format!("Fill empty cells of {columns} with {}", quoted(with)),
            Action::Split { at, into } => {
                format!("Split {columns} at {} into {}", quoted(at), listed(into.iter().cloned()))
            }
            Action::Merge { into, .. } => format!("Merge {columns}{}", named(into)),
            Action::Extract { part, into } => format!("Extract {} from {columns}{}", part.description(), named(into)),
            Action::RemoveDuplicates | Action::RemoveEmptyRows if self.columns.is_empty() => title.to_owned(),
            Action::RemoveDuplicates => format!("Remove duplicates of {columns}"),
            Action::RemoveEmptyRows => format!("Remove rows with nothing in {columns}"),
            Action::KeepValues { values } => {
                format!("Keep rows where {columns} is {}", listed(values.iter().map(describe_value)))
            }
            Action::DropValues { values } => {
                format!("Drop rows where {columns} is {}", listed(values.iter().map(describe_value)))
            }
            Action::Round { decimals: 0 } => format!("Round {columns} to whole numbers"),
            Action::Round { decimals: 1 } => format!("Round {columns} to 1 decimal"),
            Action::Round { decimals } => format!("Round {columns} to {decimals} decimals"),
            Action::DatePart { part, into } => {
                let part = if *part == DatePart::YearMonth { "year and month" } else { part.choice_name() };
                format!("Add the {} of {columns}{}", part.replace('_', " "), named(into))
            }
            Action::Conditional { cases, into, .. } => {
                format!("Add {} from {} on {columns}", listed([into.clone()]), counted(cases.len() as u64, "condition"))
            }
            Action::Formula { expression, into, .. } => {
                format!("Add {} = {}", listed([into.clone()]), one_line(expression, MAX_EXPRESSION_CHARS))
            }
            Action::ChangeType { to, .. } => format!("Change {columns} to {}", listed([to.clone()])),
            Action::Rename { names } => {
                format!("Rename {}", listed(names.iter().map(|(old, new)| format!("{old} to {new}"))))
            }
            Action::Reorder => format!("Put {columns} first"),
            Action::Unreadable { .. } => title.to_owned(),
        }
    }
}

impl TextPart {
    fn description(&self) -> String {
        match self {
            Self::Before(text) => format!("the text before {}", quoted(text)),
            Self::After(text) => format!("the text after {}", quoted(text)),
            Self::Between(after, before) => format!("the text between {} and {}", quoted(after), quoted(before)),
            Self::First(count) => format!("the first {}", counted(u64::from(*count), "character")),
            Self::Last(count) => format!("the last {}", counted(u64::from(*count), "character")),
            Self::Pattern(pattern) => format!("the match of {pattern}"),
        }
    }
}

fn describe_value(cell: &CellValue) -> String {
    cell.as_deref().map_or_else(|| "null".into(), quoted)
}

/// The first few items, and the number of the others. An ellipsis stands for what is not chosen yet.
fn listed(items: impl IntoIterator<Item = String>) -> String {
    let items: Vec<String> = items.into_iter().filter(|item| !item.is_empty()).collect();
    match items.len() {
        0 => "…".into(),
        1..=MAX_LISTED => items.join(", "),
        count => format!("{} and {} more", items[..MAX_LISTED].join(", "), count - MAX_LISTED),
    }
}
