//! Shows a column's name so that two which differ only in white space do not look alike.

const MARK: char = '·';

/// The name with a dot for each stray space: one at either end, one beside another, or one of another kind than the
/// space bar's. Tabs and line breaks are left to be shown as escapes.
pub fn visible(name: &str) -> String {
    if name.is_empty() {
        return "\"\"".into();
    }
    let chars: Vec<char> = name.chars().collect();
    let is_filled = |index: Option<usize>| index.and_then(|index| chars.get(index)).is_some_and(|ch| !is_space(*ch));
    let mut shown = String::new();
    for (index, ch) in chars.iter().enumerate() {
        let separates_words = *ch == ' ' && is_filled(index.checked_sub(1)) && is_filled(Some(index + 1));
        shown.push(if is_space(*ch) && !separates_words { MARK } else { *ch });
    }
    shown
}

/// Unicode does not count the spaces without a width as white space.
fn is_space(ch: char) -> bool {
    (ch.is_whitespace() && !ch.is_control()) || matches!(ch, '\u{200b}' | '\u{2060}' | '\u{feff}')
}
