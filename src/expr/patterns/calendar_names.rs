//! Recognises the names of months and weekdays in any case, with or without accents, and abbreviated to any length.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

/// The spellings of the months or of the weekdays in one locale.
pub struct CalendarNames {
    /// The keys are case-folded. The value is `None` for a prefix of several names, such as `jui` in French.
    spellings: HashMap<String, Option<Spelling>>,
    /// The length of the longest spelling, in bytes.
    max_length: usize,
}

#[derive(Clone, Copy)]
struct Spelling {
    index: usize,
    is_abbreviation: bool,
}

impl CalendarNames {
    /// Takes each name with the index that it stands for. An abbreviation needs `min_chars` characters.
    pub fn new(names: &[(usize, &str)], min_chars: usize) -> Self {
        let names: Vec<(usize, String)> =
            names.iter().map(|(index, name)| (*index, folded(name.trim().trim_end_matches('.')))).collect();
        let mut spellings = HashMap::new();
        for (index, name) in &names {
            for (end, _) in name.char_indices().skip(min_chars) {
                let abbreviation = Spelling { index: *index, is_abbreviation: true };
                let known = spellings.entry(name[..end].to_owned()).or_insert(Some(abbreviation));
                if known.is_some_and(|known| known.index != *index) {
                    *known = None;
                }
            }
        }
        let max_length = names.iter().map(|(_, name)| name.len()).max().unwrap_or(0);
        // A full name wins over a prefix of another: Czech has both červen and červenec.
        for (index, name) in names {
            spellings.insert(name, Some(Spelling { index, is_abbreviation: false }));
        }
        Self { spellings, max_length }
    }

    /// The index of the longest name that `text` starts with, and the rest of the text.
    pub fn parse<'t>(&self, text: &'t str) -> Option<(usize, &'t str)> {
        let mut found = None;
        let mut prefix = String::new();
        for (offset, ch) in text.char_indices() {
            push_folded(ch, &mut prefix);
            if prefix.len() > self.max_length {
                break;
            }
            let rest = &text[offset + ch.len_utf8()..];
            if let Some(Some(spelling)) = self.spellings.get(&prefix)
                && !(spelling.is_abbreviation && rest.starts_with(char::is_alphabetic))
            {
                found = Some((spelling.index, rest));
            }
        }
        found
    }
}

fn folded(name: &str) -> String {
    let mut out = String::new();
    for ch in name.chars() {
        push_folded(ch, &mut out);
    }
    out
}

/// Appends a character in lower case and without its accent. The vowel signs of Indic scripts are not accents, and
/// stay.
fn push_folded(ch: char, out: &mut String) {
    for part in ch.to_lowercase().nfd() {
        match part {
            '\u{300}'..='\u{36f}' => {}
            // Dotless i and final sigma have the same capitals as i and σ, so they must fold to those.
            'ı' => out.push('i'),
            'ς' => out.push('σ'),
            other => out.push(other),
        }
    }
}
