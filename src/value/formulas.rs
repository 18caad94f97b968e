//! Keeps text from becoming a formula in a spreadsheet, by an apostrophe before it that a reader takes off again.

/// Which texts get an apostrophe.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum FormulaGuard {
    Off,
    /// Those that could call a function, reach another sheet or start a program.
    #[default]
    Executable,
    /// Also those that a spreadsheet would only calculate or show as an error, such as `+44 20` or `- item`.
    AnyPrefix,
}

impl FormulaGuard {
    /// From the setting `spreadsheet`.
    pub fn of(is_for_spreadsheet: Option<bool>) -> Self {
        match is_for_spreadsheet {
            None => Self::Executable,
            Some(true) => Self::AnyPrefix,
            Some(false) => Self::Off,
        }
    }

    #[inline]
    pub fn applies_to(self, text: &[u8]) -> bool {
        !matches!(text, [b'0'..=b'9' | b'A'.., ..]) && self.applies_after_apostrophes(text)
    }

    /// Apostrophes that the text already has do not count, so that it gets one more and reads back as it was.
    #[cold]
    fn applies_after_apostrophes(self, text: &[u8]) -> bool {
        let start = text.iter().position(|byte| *byte != b'\'' && !byte.is_ascii_whitespace()).unwrap_or(text.len());
        match (&text[start..], self) {
            (_, Self::Off) => false,
            ([b'=', ..], _) | ([b'+' | b'-' | b'@', ..], Self::AnyPrefix) => true,
            ([b'+' | b'-' | b'@', rest @ ..], _) => rest.contains(&b'|') || rest.contains(&b'!') || has_call(rest),
            _ => false,
        }
    }

    /// [`Self::applies_to`] as a regular expression for the start of a text, for other engines. It is valid in Java.
    pub fn pattern(self) -> Option<&'static str> {
        match self {
            Self::Off => None,
            Self::Executable => Some(r"['\t\n\f\r ]*(?:=|[-+@](?s:.*?)(?:[|!]|(?:[A-Za-z]|[^\x00-\x7F])[0-9._]*\())"),
            Self::AnyPrefix => Some(r"['\t\n\f\r ]*[-=+@]"),
        }
    }

    /// The text that was guarded, if this is one.
    #[inline]
    pub fn unguarded(self, written: &str) -> Option<&str> {
        written.strip_prefix('\'').filter(|text| self.applies_to(text.as_bytes()))
    }
}

/// A name with a bracket right after it. The digits of `+44(0)20` are no name.
fn has_call(text: &[u8]) -> bool {
    let is_letter = |byte: &u8| byte.is_ascii_alphabetic() || !byte.is_ascii();
    let ends_in_name = |before: &[u8]| {
        let mut word = before.iter().rev().take_while(|byte| is_letter(byte) || b"0123456789._".contains(byte));
        word.any(is_letter)
    };
    memchr::memchr_iter(b'(', text).any(|bracket| ends_in_name(&text[..bracket]))
}

#[cfg(test)]
mod tests {
    use super::FormulaGuard::{AnyPrefix, Executable};

    #[test]
    fn the_pattern_finds_the_same_texts() {
        let pieces = ["", "'", " ", "\n", "=", "-", "@", "a", "é", "1", "_", "(", "|", "!"];
        let mut random = fastrand::Rng::with_seed(1);
        for guard in [Executable, AnyPrefix] {
            let pattern = regex::Regex::new(&format!("^{}", guard.pattern().unwrap())).unwrap();
            for _ in 0..20_000 {
                let text: String = (0..6).map(|_| pieces[random.usize(..pieces.len())]).collect();
                assert_eq!(pattern.is_match(&text), guard.applies_to(text.as_bytes()), "{text:?}");
            }
        }
    }

    #[test]
    fn only_text_that_could_act_is_guarded_and_it_reads_back() {
        for text in ["=1+1", "\t=A1", "@SUM(A1)", "-2+LOG10(3)", "+cmd|x", "-Data!A1", "'=2", "''=2", "+СУММ(1)"] {
            assert!(Executable.applies_to(text.as_bytes()), "{text}");
            assert_eq!(Executable.unguarded(&format!("'{text}")), Some(text));
        }
        for text in ["+44 20", "+44(0)20", "@ada", "- item (big)", "-5", "'tis", "a=b", "'", ""] {
            assert!(!Executable.applies_to(text.as_bytes()), "{text}");
            assert_eq!(Executable.unguarded(&format!("'{text}")), None);
        }
    }
}
