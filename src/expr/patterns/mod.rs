//! Java's date and number patterns, locales and time zones, which give ADF's functions their meaning.

pub mod calendar_names;
pub mod date;
pub mod locale;
pub mod number;
pub mod zone;
