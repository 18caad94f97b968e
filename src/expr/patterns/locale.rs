//! How a locale writes numbers and names months and days.

use pure_rust_locales::locale_match;

use super::calendar_names::Names;
use crate::diagnostics::{Error, Result};

/// The region that a bare language stands for, where its code is not the language's own.
const REGIONS: &str = "ar_SA ca_ES cs_CZ da_DK el_GR en_US et_EE fa_IR he_IL hi_IN ja_JP ko_KR ms_MY nb_NO sl_SI sr_RS sv_SE uk_UA vi_VN zh_CN";

/// Spellings in common use that are neither in the locale data nor the start of a name there. Each has its language
/// and its index, from January or from Sunday.
const OTHER_MONTHS: [(&str, usize, &str); 10] = [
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
const OTHER_WEEKDAYS: [(&str, usize, &str); 2] = [("de", 6, "Sonnabend"), ("en", 3, "Weds")];

#[derive(Clone, Copy)]
pub struct Locale(pure_rust_locales::Locale);

impl Locale {
    /// From a tag such as `de` or `en-GB`. Empty is American English.
    pub fn named(tag: &str) -> Result<Self> {
        let tag = if tag.is_empty() { "en" } else { tag };
        let (language, region) = tag.split_once(['-', '_']).unwrap_or((tag, tag));
        let usual = REGIONS.split(' ').find(|name| name[..2].eq_ignore_ascii_case(tag));
        let name =
            usual.map_or_else(|| format!("{}_{}", language.to_lowercase(), region.to_uppercase()), str::to_owned);
        name.parse().map(Self).map_err(|_| Error::new(format!("no locale \"{tag}\". Write one like de or en-GB")))
    }

    pub fn decimal_mark(self) -> &'static str {
        locale_match!(self.0 => LC_NUMERIC::DECIMAL_POINT)
    }

    pub fn group_mark(self) -> &'static str {
        match (locale_match!(self.0 => LC_NUMERIC::THOUSANDS_SEP), self.decimal_mark()) {
            ("", ",") => ".",
            ("", _) => ",",
            (mark, _) => mark,
        }
    }

    /// The short names and the full ones.
    pub fn months(self) -> [&'static [&'static str]; 2] {
        [locale_match!(self.0 => LC_TIME::ABMON), locale_match!(self.0 => LC_TIME::MON)]
    }

    /// From Sunday.
    pub fn weekdays(self) -> [&'static [&'static str]; 2] {
        [locale_match!(self.0 => LC_TIME::ABDAY), locale_match!(self.0 => LC_TIME::DAY)]
    }

    /// Every way to write a month. Some languages have one form inside a date and another that stands alone.
    pub fn month_names(self) -> Names {
        let mut lists = self.months().to_vec();
        lists.extend(locale_match!(self.0 => LC_TIME::ALT_MON));
        lists.extend(locale_match!(self.0 => LC_TIME::AB_ALT_MON));
        self.names(&lists, &OTHER_MONTHS, 3)
    }

    pub fn weekday_names(self) -> Names {
        self.names(&self.weekdays(), &OTHER_WEEKDAYS, 2)
    }

    fn names(self, lists: &[&[&str]], others: &[(&str, usize, &str)], shortest: usize) -> Names {
        let mut spellings: Vec<(usize, &str)> =
            lists.iter().flat_map(|list| list.iter().copied().enumerate()).collect();
        let tag = self.0.to_string();
        for (language, index, spelling) in others {
            if tag.split('_').next() == Some(language) {
                spellings.push((*index, spelling));
            }
        }
        Names::new(&spellings, shortest)
    }
}
