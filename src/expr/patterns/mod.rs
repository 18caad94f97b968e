//! Java's date and number patterns, locales and time zones, which define what ADF's functions mean.

mod calendar_names;
pub mod date;
pub mod locale;
pub mod number;
pub mod zone;
