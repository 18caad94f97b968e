//! The key of a setting, by which an error or a fix refers to it.

use std::fmt;

use serde::Serialize;

/// A setting's key in the flow file. Keys are made only where settings are declared, and in the `keys` modules of the
/// layers below the nodes, so an error or a fix cannot name a setting that does not exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct SettingKey(&'static str);

impl SettingKey {
    pub(crate) const fn new(key: &'static str) -> Self {
        Self(key)
    }

    pub const fn as_str(self) -> &'static str {
        self.0
    }
}

impl fmt::Display for SettingKey {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.0)
    }
}
