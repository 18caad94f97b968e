//! Finds values that look like different spellings of one value, such as `Shipped`, `shipped` and `Shiped`.

use std::hash::BuildHasher;

use foldhash::HashMap;

use crate::authoring::CancelCheck;
use crate::diagnostics::Result;

/// Every value is compared with this many of the most common spellings for a typo, and with all for case and spaces.
pub const MAX_SPELLINGS_FOR_TYPOS: usize = 100_000;
/// Shorter words often differ by one letter and mean different things, as in `Iran` and `Iraq`, or `Group A` and `Group B`.
const MIN_LETTERS_FOR_TYPOS: usize = 5;
/// The edit distance takes quadratic time.
const MAX_CHARS_FOR_TYPOS: usize = 60;

#[derive(Clone, Debug, PartialEq)]
pub struct Cluster {
    /// The most common spelling.
    pub value: String,
    pub variants: Vec<String>,
}

/// A value without what does not tell spellings apart: case and white space.
struct Normalised {
    text: String,
    chars: usize,
    /// Values with different digits or signs are never alike, so `Room 101` is no typo of `Room 102`.
    non_letters: String,
}

impl Normalised {
    fn new(value: &str) -> Self {
        let text = value.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
        let non_letters = text.chars().filter(|ch| !ch.is_alphabetic() && *ch != ' ').collect();
        Self { chars: text.chars().count(), text, non_letters }
    }

    fn is_typo_of(&self, other: &Self) -> bool {
        self.non_letters == other.non_letters
            && differ_inside_a_long_word(&self.text, &other.text)
            && strsim::osa_distance(&self.text, &other.text) == 1
    }

    /// The hashes of the text, and of the text without each of its letters and spaces. Two texts that are one typo apart
    /// share one of them, so no pair of values has to be compared otherwise. This is the symmetric delete method.
    fn typo_keys(&self) -> Vec<u64> {
        let letters = self.text.chars().filter(|ch| ch.is_lowercase()).count();
        if letters + 1 < MIN_LETTERS_FOR_TYPOS || self.chars > MAX_CHARS_FOR_TYPOS {
            return vec![];
        }
        let hasher = foldhash::quality::FixedState::default();
        let mut keys = vec![hasher.hash_one(&self.text)];
        let mut shorter = String::new();
        for (offset, ch) in self.text.char_indices().filter(|(_, ch)| ch.is_alphabetic() || *ch == ' ') {
            self.text[..offset].clone_into(&mut shorter);
            shorter.push_str(&self.text[offset + ch.len_utf8()..]);
            keys.push(hasher.hash_one(&shorter));
        }
        keys.dedup();
        keys
    }
}

/// Whether two lower-case texts first differ in a long word, and after its first letter, unlike `gambia` and `zambia`.
/// Only letters that have a case count, since one Chinese character is a word of its own.
fn differ_inside_a_long_word(left: &str, right: &str) -> bool {
    let shared: usize = left.chars().zip(right.chars()).take_while(|(a, b)| a == b).map(|(ch, _)| ch.len_utf8()).sum();
    let before = left[..shared].chars().rev().take_while(|ch| ch.is_lowercase()).count();
    let after = |text: &str| text[shared..].chars().take_while(|ch| ch.is_lowercase()).count();
    before > 0 && before + after(left).max(after(right)) >= MIN_LETTERS_FOR_TYPOS
}

/// Groups distinct values, which come with the most common first. Each joins the first value that it is like.
pub fn clusters<'a>(values: impl IntoIterator<Item = &'a str>, check: CancelCheck) -> Result<Vec<Cluster>> {
    // Each group's first value and its variants.
    let mut groups: Vec<(&str, Vec<String>)> = Vec::new();
    let mut group_by_text: HashMap<String, usize> = HashMap::default();
    let mut groups_by_typo_key: HashMap<u64, Vec<u32>> = HashMap::default();
    for value in values {
        check()?;
        let normalised = Normalised::new(value);
        if let Some(&group) = group_by_text.get(&normalised.text) {
            groups[group].1.push(value.to_owned());
            continue;
        }
        let keys = normalised.typo_keys();
        let near = keys.iter().filter_map(|key| groups_by_typo_key.get(key)).flatten().map(|group| *group as usize);
        let alike = near.filter(|group| Normalised::new(groups[*group].0).is_typo_of(&normalised)).min();
        group_by_text.insert(normalised.text, alike.unwrap_or(groups.len()));
        if let Some(group) = alike {
            groups[group].1.push(value.to_owned());
            continue;
        }
        if groups.len() < MAX_SPELLINGS_FOR_TYPOS {
            for key in keys {
                groups_by_typo_key.entry(key).or_default().push(groups.len() as u32);
            }
        }
        groups.push((value, vec![]));
    }
    groups.retain(|(_, variants)| !variants.is_empty());
    Ok(groups.into_iter().map(|(value, variants)| Cluster { value: value.to_owned(), variants }).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clusters<'a>(values: impl IntoIterator<Item = &'a str>) -> Vec<Cluster> {
        super::clusters(values, &|| Ok(())).unwrap()
    }

    #[test]
    fn case_spaces_and_one_typo_are_alike_but_digits_signs_and_short_words_are_not() {
        let different = ["Iran", "Iraq", "Room 101", "Room 102", "-12345", "12345", "North", "South"];
        let values = ["Shipped", "shipped ", "Shiped", "Shipepd"].into_iter().chain(different);
        let variants = ["shipped ", "Shiped", "Shipepd"].map(String::from).to_vec();
        assert_eq!(clusters(values), [Cluster { value: "Shipped".into(), variants }]);
    }

    #[test]
    fn a_typo_is_inside_a_long_word() {
        let different = [
            ["Group A", "Group B"],
            ["Type I", "Type II"],
            ["SKU-100A", "SKU-100B"],
            ["1 1/2", "11/2"],
            ["Gambia", "Zambia"],
            ["東京都港区", "東京都北区"],
        ];
        for values in different {
            assert_eq!(clusters(values), []);
        }
        for values in [["New York", "NewYork"], ["Bad Münster", "Bad Munster"]] {
            assert_eq!(clusters(values).len(), 1, "{values:?}");
        }
    }
}
