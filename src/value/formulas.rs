//! Guards against formula injection (CSV injection). Text that a spreadsheet would run as a formula is written with a
//! leading apostrophe, which a reader removes again.

/// Which texts get an apostrophe.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum FormulaGuard {
    Off,
    /// Texts that could call a function, refer to another sheet or start a program.
    #[default]
    Executable,
    /// Any text that starts with `=`, `+`, `-` or `@`. This includes those that a spreadsheet would only calculate or
    /// show as an error, such as `+44 20` or `- item`.
    AnyPrefix,
}

impl FormulaGuard {
    /// The guard for a value of the setting `spreadsheet`.
    pub fn of(is_for_spreadsheet: Option<bool>) -> Self {
        match is_for_spreadsheet {
            None => Self::Executable,
            Some(true) => Self::AnyPrefix,
            Some(false) => Self::Off,
        }
    }

    /// Whether `text` needs the apostrophe. Most text is ruled out by its first byte.
    #[inline]
    pub fn applies_to(self, text: &[u8]) -> bool {
        !matches!(text, [b'0'..=b'9' | b'A'.., ..]) && self.applies_after_apostrophes(text)
    }

    /// Existing apostrophes are ignored, so that such a text gets one more and is read back as it was.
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

    /// The original text, if `written` has an apostrophe that this guard would have added.
    #[inline]
    pub fn unguarded(self, written: &str) -> Option<&str> {
        written.strip_prefix('\'').filter(|text| self.applies_to(text.as_bytes()))
    }
}

/// Whether the text has a name followed by an opening bracket. The digits in `+44(0)20` are not a name.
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
    use proptest::array::uniform6;
    use proptest::sample::select;

    use super::FormulaGuard::{AnyPrefix, Executable};
    use crate::testing::check_property;

    #[test]
    fn the_pattern_finds_the_same_texts() {
        let fragments = ["", "'", " ", "\n", "=", "-", "@", "a", "é", "1", "_", "(", "|", "!"];
        for guard in [Executable, AnyPrefix] {
            let pattern = regex::Regex::new(&format!("^{}", guard.pattern().unwrap())).unwrap();
            check_property(10_000, uniform6(select(fragments.to_vec())), |fragments| {
                let text = fragments.concat();
                assert_eq!(pattern.is_match(&text), guard.applies_to(text.as_bytes()));
            });
        }
    }

    #[test]
    fn only_executable_text_is_guarded_and_it_reads_back() {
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
