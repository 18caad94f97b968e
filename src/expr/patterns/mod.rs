//! Java's date and number patterns, locales and time zones, which define what ADF's functions mean.

mod calendar_names;
pub(super) mod date;
pub(super) mod locale;
pub(super) mod number;
pub(super) mod zone;
