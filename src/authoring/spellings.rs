//! Finds values that look like different spellings of one value, such as `Shipped`, `shipped` and `Shiped`.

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

    fn is_like(&self, other: &Self) -> bool {
        self.text == other.text
            || (self.chars.abs_diff(other.chars) <= 1
                && self.chars.max(other.chars) <= MAX_CHARS_FOR_TYPOS
                && self.non_letters == other.non_letters
                && differ_inside_a_long_word(&self.text, &other.text)
                && strsim::osa_distance(&self.text, &other.text) == 1)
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
pub fn clusters<'a>(values: impl IntoIterator<Item = &'a str>) -> Vec<Cluster> {
    let mut groups: Vec<(Normalised, Cluster)> = Vec::new();
    for value in values {
        let normalised = Normalised::new(value);
        match groups.iter_mut().find(|(first, _)| first.is_like(&normalised)) {
            Some((_, cluster)) => cluster.variants.push(value.to_owned()),
            None => groups.push((normalised, Cluster { value: value.to_owned(), variants: vec![] })),
        }
    }
    groups.into_iter().map(|(_, cluster)| cluster).filter(|cluster| !cluster.variants.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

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
