//! How a locale writes numbers and names months and days.

use pure_rust_locales::locale_match;

use super::calendar_names::CalendarNames;
use crate::diagnostics::{Error, Result};

/// The default region of each language whose region has another code. Others repeat their code, as in `de_DE`.
const DEFAULT_REGIONS: &str = "ar_SA ca_ES cs_CZ da_DK el_GR en_US et_EE fa_IR he_IL hi_IN ja_JP ko_KR ms_MY nb_NO sl_SI sr_RS sv_SE uk_UA vi_VN zh_CN";

/// Common spellings that are neither in the locale data nor a prefix of a name there. Each has its language and its
/// index, which counts from January or from Sunday.
const EXTRA_MONTHS: [(&str, usize, &str); 10] = [
    ("de", 0, "Januar"),
    ("de", 0, "Jänner"),
    ("de", 1, "Feber"),
    ("de", 2, "Maerz"),
    ("de", 2, "Mrz"),
    ("es", 8, "setiembre"),
    ("fr", 5, "jun"),
    ("fr", 6, "jul"),
    ("nl", 2, "mrt"),
    ("pt", 8, "sept"),
];
const EXTRA_WEEKDAYS: [(&str, usize, &str); 2] = [("de", 6, "Sonnabend"), ("en", 3, "Weds")];

#[derive(Clone, Copy)]
pub struct Locale(pure_rust_locales::Locale);

impl Locale {
    /// The locale for a tag such as `de` or `en-GB`. An empty tag means American English.
    pub fn named(tag: &str) -> Result<Self> {
        let tag = if tag.is_empty() { "en" } else { tag };
        let (language, region) = tag.split_once(['-', '_']).unwrap_or((tag, tag));
        let name = match DEFAULT_REGIONS.split(' ').find(|name| name[..2].eq_ignore_ascii_case(tag)) {
            Some(name) => name.to_owned(),
            None => format!("{}_{}", language.to_lowercase(), region.to_uppercase()),
        };
        let unknown = |_| Error::new(format!("no locale \"{tag}\"")).with_hint("Write one like de or en-GB");
        name.parse().map(Self).map_err(unknown)
    }

    pub fn decimal_separator(self) -> &'static str {
        locale_match!(self.0 => LC_NUMERIC::DECIMAL_POINT)
    }

    pub fn group_separator(self) -> &'static str {
        match (locale_match!(self.0 => LC_NUMERIC::THOUSANDS_SEP), self.decimal_separator()) {
            ("", ",") => ".",
            ("", _) => ",",
            (separator, _) => separator,
        }
    }

    /// The short and the full names of the months, for formatting.
    pub fn months(self) -> [&'static [&'static str]; 2] {
        [locale_match!(self.0 => LC_TIME::ABMON), locale_match!(self.0 => LC_TIME::MON)]
    }

    /// The short and the full names of the weekdays from Sunday, for formatting.
    pub fn weekdays(self) -> [&'static [&'static str]; 2] {
        [locale_match!(self.0 => LC_TIME::ABDAY), locale_match!(self.0 => LC_TIME::DAY)]
    }

    /// Every spelling of the months, for parsing. Some languages have one form inside a date and
    /// another when it stands alone.
    pub fn month_names(self) -> CalendarNames {
        let mut lists = self.months().to_vec();
        lists.extend(locale_match!(self.0 => LC_TIME::ALT_MON));
        lists.extend(locale_match!(self.0 => LC_TIME::AB_ALT_MON));
        self.names(&lists, &EXTRA_MONTHS, 3)
    }

    pub fn weekday_names(self) -> CalendarNames {
        self.names(&self.weekdays(), &EXTRA_WEEKDAYS, 2)
    }

    fn names(self, lists: &[&[&str]], extras: &[(&str, usize, &str)], min_chars: usize) -> CalendarNames {
        let mut spellings: Vec<(usize, &str)> =
            lists.iter().flat_map(|list| list.iter().copied().enumerate()).collect();
        let tag = self.0.to_string();
        for (language, index, spelling) in extras {
            if tag.split('_').next() == Some(language) {
                spellings.push((*index, spelling));
            }
        }
        CalendarNames::new(&spellings, min_chars)
    }
}
