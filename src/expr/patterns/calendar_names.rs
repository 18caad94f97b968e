//! Recognises the names of months and weekdays in any case, with or without accents, and shortened to any length.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

pub struct Names {
    /// By folded spelling. `None` for one that starts several names, as `jui` does in French.
    spellings: HashMap<String, Option<Spelling>>,
    /// In bytes.
    longest: usize,
}

#[derive(Clone, Copy)]
struct Spelling {
    index: usize,
    is_shortened: bool,
}

impl Names {
    /// Takes each name with the index that it stands for. A name may be cut to `shortest` characters.
    pub fn new(names: &[(usize, &str)], shortest: usize) -> Self {
        let names: Vec<(usize, String)> =
            names.iter().map(|(index, name)| (*index, folded(name.trim().trim_end_matches('.')))).collect();
        let mut spellings = HashMap::new();
        for (index, name) in &names {
            for (end, _) in name.char_indices().skip(shortest) {
                let start = Spelling { index: *index, is_shortened: true };
                let known = spellings.entry(name[..end].to_owned()).or_insert(Some(start));
                if known.is_some_and(|known| known.index != *index) {
                    *known = None;
                }
            }
        }
        let longest = names.iter().map(|(_, name)| name.len()).max().unwrap_or(0);
        // A whole name wins over the start of another: Czech has both červen and červenec.
        for (index, name) in names {
            spellings.insert(name, Some(Spelling { index, is_shortened: false }));
        }
        Self { spellings, longest }
    }

    /// The index of the longest name that `text` starts with, and the rest of the text.
    pub fn read<'t>(&self, text: &'t str) -> Option<(usize, &'t str)> {
        let mut found = None;
        let mut start = String::new();
        for (offset, ch) in text.char_indices() {
            push_folded(ch, &mut start);
            if start.len() > self.longest {
                break;
            }
            let rest = &text[offset + ch.len_utf8()..];
            if let Some(Some(spelling)) = self.spellings.get(&start)
                && !(spelling.is_shortened && rest.starts_with(char::is_alphabetic))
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

/// Adds a character in lower case and without its accent. The vowel signs of Indic scripts are no accents, and stay.
fn push_folded(ch: char, out: &mut String) {
    for part in ch.to_lowercase().nfd() {
        match part {
            '\u{300}'..='\u{36f}' => {}
            // These two share their capitals with other letters.
            'ı' => out.push('i'),
            'ς' => out.push('σ'),
            other => out.push(other),
        }
    }
}
