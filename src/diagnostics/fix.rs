//! A change to a node's settings that solves a problem. The window offers it as a button, and the command line prints it.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

use super::SettingKey;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Fix {
    /// What the setting does here, as a command: "Skip the last line".
    pub label: String,
    pub setting: SettingKey,
    /// The new value. Null removes the setting.
    pub value: Value,
    /// The index of a step, if `setting` lists steps and `value` holds only the keys to set in that one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<usize>,
    /// Other settings that have to be removed with it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub removes: Vec<SettingKey>,
}

impl Fix {
    pub fn new(label: impl Into<String>, setting: SettingKey, value: impl Into<Value>) -> Self {
        Self { label: label.into(), setting, value: value.into(), step: None, removes: vec![] }
    }

    pub fn removal(label: impl Into<String>, setting: SettingKey) -> Self {
        Self::new(label, setting, Value::Null)
    }

    /// Makes it change one step only, so that it stays right while the other steps are edited.
    pub fn in_step(self, index: usize) -> Self {
        Self { step: Some(index), ..self }
    }

    pub fn removing(mut self, settings: impl IntoIterator<Item = SettingKey>) -> Self {
        self.removes.extend(settings);
        self
    }

    /// Each setting that it changes, with its new value. `current` is the value that [`Self::setting`] has now.
    pub fn changes(&self, current: &Value) -> Vec<(SettingKey, Value)> {
        let mut value = self.value.clone();
        if let Some(index) = self.step {
            value = current.clone();
            if let (Some(Value::Object(step)), Value::Object(keys)) = (value.get_mut(index), &self.value) {
                step.extend(keys.clone());
            }
        }
        let removals = self.removes.iter().map(|setting| (*setting, Value::Null));
        removals.chain([(self.setting, value)]).collect()
    }
}

/// Prints what to change in the flow file, such as `set "header": true`.
impl fmt::Display for Fix {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (self.step, &self.value) {
            (Some(index), Value::Object(keys)) => {
                let pairs: Vec<String> = keys.iter().map(|(key, value)| format!("\"{key}\": {value}")).collect();
                write!(out, "set {} in step {}", pairs.join(", "), index + 1)?;
            }
            (_, Value::Null) => write!(out, "remove \"{}\"", self.setting)?,
            (_, value) => write!(out, "set \"{}\": {value}", self.setting)?,
        }
        for setting in &self.removes {
            write!(out, " and remove \"{setting}\"")?;
        }
        Ok(())
    }
}
