//! A step from ADF that Flowmill cannot run. It keeps its script, for export.

use crate::diagnostics::{Error, Result};
use crate::nodes::common::adf_passthrough;
use crate::nodes::{BuildContext, Category, Editor, Kind, LineList, LinePurpose, NodePlan, Setting, config};

pub const KIND: Kind = Kind {
    name: "unsupported",
    title: "Unsupported",
    help: "A step from ADF that is kept for export",
    search_words: &[],
    category: Category::Combine,
    icon: "PROHIBIT",
    inputs: 0..=usize::MAX,
    outputs: |node| UnsupportedConfig::of(node).output_names(),
    settings: UnsupportedConfig::SETTINGS,
    summary: |node| format!("{}(…)", UnsupportedConfig::of(node).verb()),
    build: |context| build(context, &UnsupportedConfig::of(context.node)),
    example: None,
};

config! {
    pub struct UnsupportedConfig {
        script: Option<String> => SCRIPT = Setting::new(
            "script",
            "Script",
            Editor::Script,
            "The step as `verb(arguments)`",
        ),
        outputs: LineList => OUTPUTS = Setting::new(
            "outputs",
            "Outputs",
            Editor::Lines(LinePurpose::Texts),
            "The names of the step's outputs, if it has several",
        )
        .advanced(),
    }
}

impl UnsupportedConfig {
    fn verb(&self) -> &str {
        self.script.as_deref().unwrap_or_default().split('(').next().unwrap_or_default().trim()
    }

    fn output_names(&self) -> Vec<String> {
        if self.outputs.is_empty() { vec![String::new()] } else { self.outputs.to_vec() }
    }
}

fn build(context: &mut BuildContext, config: &UnsupportedConfig) -> Result<NodePlan> {
    let options: Vec<&str> =
        adf_passthrough::list(context.node, adf_passthrough::UNMAPPED).map(|it| adf_passthrough::named(it).0).collect();
    let cause = if options.is_empty() { String::new() } else { format!(" with {}", options.join(", ")) };
    let message = format!("Flowmill cannot run this {} step{cause}. It is kept for export", config.verb());
    Err(UnsupportedConfig::SCRIPT.error(Error::invalid(message)))
}
