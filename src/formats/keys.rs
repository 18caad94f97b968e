//! The keys of the settings that readers and writers name in their errors and fixes. The nodes declare those settings
//! with these keys.

use crate::diagnostics::SettingKey;

pub const ALLOW_EMPTY: SettingKey = SettingKey::new("allow_empty");
pub const ALLOW_NAN: SettingKey = SettingKey::new("allow_nan");
pub const COLUMN_ALIASES: SettingKey = SettingKey::new("column_aliases");
pub const DELIMITER: SettingKey = SettingKey::new("delimiter");
pub const ENCODING: SettingKey = SettingKey::new("encoding");
pub const ESCAPE: SettingKey = SettingKey::new("escape");
pub const FOOTER: SettingKey = SettingKey::new("footer");
pub const FORMAT: SettingKey = SettingKey::new("format");
pub const HEADER: SettingKey = SettingKey::new("header");
pub const HEADER_ROWS: SettingKey = SettingKey::new("header_rows");
pub const LENIENT: SettingKey = SettingKey::new("lenient");
pub const MEMBERS: SettingKey = SettingKey::new("members");
pub const MISSING_COLUMNS: SettingKey = SettingKey::new("missing_columns");
pub const NAMESPACES: SettingKey = SettingKey::new("namespaces");
pub const ON_ERROR: SettingKey = SettingKey::new("on_error");
pub const PATH: SettingKey = SettingKey::new("path");
pub const QUOTE: SettingKey = SettingKey::new("quote");
pub const RECORDS: SettingKey = SettingKey::new("records");
pub const SHEET: SettingKey = SettingKey::new("sheet");
pub const SHORT_ROWS: SettingKey = SettingKey::new("short_rows");
pub const SKIP: SettingKey = SettingKey::new("skip");
pub const SUBHEADER_ROWS: SettingKey = SettingKey::new("subheader_rows");
pub const TOTALS: SettingKey = SettingKey::new("totals");
