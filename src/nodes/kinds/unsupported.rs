//! A step from ADF that Flowmill cannot run. It keeps its script, for export.

use crate::diagnostics::{Error, Result};
use crate::flow::Node;
use crate::nodes::common::adf_passthrough;
use crate::nodes::{BuildContext, Editor, Kind, Lines, NodePlan, Role, Setting};

pub const KIND: Kind = Kind {
    name: "unsupported",
    title: "Unsupported",
    help: "A step from ADF that is kept for export",
    role: Role::Combine,
    icon: "PROHIBIT",
    inputs: 0..=usize::MAX,
    outputs: |node| match OUTPUTS.lines(node) {
        none if none.is_empty() => crate::nodes::one_output(node),
        names => names.into_iter().map(str::to_owned).collect(),
    },
    settings: &[&SCRIPT, &OUTPUTS],
    summary: |node| format!("{}(…)", verb(node)),
    build,
};

const SCRIPT: Setting = Setting::new("script", "Script", Editor::Script, "The step as `verb(arguments)`");
const OUTPUTS: Setting =
    Setting::new("outputs", "Outputs", Editor::Lines(Lines::Texts), "Their names, where it has several").advanced();

fn verb(node: &Node) -> &str {
    SCRIPT.text(node).unwrap_or_default().split('(').next().unwrap_or_default().trim()
}

fn build(context: &mut BuildContext) -> Result<NodePlan> {
    let options: Vec<&str> =
        adf_passthrough::list(context.node, adf_passthrough::UNMAPPED).map(|it| adf_passthrough::named(it).0).collect();
    let cause = if options.is_empty() { String::new() } else { format!(" with {}", options.join(", ")) };
    let message = format!("Flowmill cannot run this {} step{cause}. It is kept for export", verb(context.node));
    Err(SCRIPT.error(Error::invalid(message)))
}
