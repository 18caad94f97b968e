//! The schema as a tree, with what the data says of each path and the step that it calls for.

use egui::{Align, Align2, Id, Layout, Ui};

use super::chart::{number, share};
use super::table::Table;
use crate::app::commands::Command;
use crate::app::theme::{self, Theme};
use crate::app::tree::{self, Branch};
use crate::app::widgets::{self, icon, paint_line};
use crate::app::{Action, Scene};
use crate::authoring::insert::{self, InsertAt};
use crate::compile::CompiledFlow;
use crate::connect::Connection;
use crate::diagnostics::messages;
use crate::engine::Profile;
use crate::flow::{Edit, Node, Port};
use crate::nodes::kinds::flatten;
use crate::plan::Operator;
use crate::value::{Fields, Type, quote_path};

#[derive(Default)]
pub struct Shape {
    port: Option<Port>,
    /// In the order of ticking, which becomes the order of the columns.
    ticked: Vec<Vec<String>>,
}

/// The profile of a path, through the arrays on the way to it.
fn profile_of<'a>(mut profile: &'a Profile, columns: &Fields, branch: &Branch) -> Option<&'a Profile> {
    for (depth, place) in branch.places.iter().enumerate() {
        let mut above = if depth == 0 { Type::Null } else { columns.type_at(&branch.path[..depth]) };
        while let Type::Array(element) = above {
            (profile, above) = (profile.children.first()?, (*element).clone());
        }
        profile = profile.children.get(*place)?;
    }
    Some(profile)
}

/// How many pages an API gave to a source. Any other source has one.
fn page_count(compiled: &CompiledFlow, source: &str) -> usize {
    let is_api = compiled
        .nodes
        .get(source)
        .and_then(|it| it.plan.fetches.as_ref())
        .is_some_and(|it| matches!(it, Connection::Http(_)));
    let mut own = compiled.plan.relations_of(source).map(|(_, relation)| relation).filter(|_| is_api);
    let pages = own
        .find_map(|it| if let Operator::Scan(scan) = &it.operator { Some(scan.description.files.len()) } else { None });
    pages.unwrap_or(1)
}

/// Where each document is one row, the longest array of objects is likely what the user came for.
fn wrapped_records(columns: &Fields, profile: &Profile, pages: usize) -> Option<Vec<String>> {
    let is_list_of_objects = |branch: &Branch| {
        !branch.is_repeated && matches!(branch.ty, Type::Array(element) if matches!(**element, Type::Struct(_)))
    };
    let length = |branch: &Branch| {
        profile_of(profile, columns, branch).and_then(|it| it.histogram.as_ref()).map_or(0, |it| it.sum as u64)
    };
    let branches = tree::branches(columns, &|_| true);
    branches
        .into_iter()
        .filter(is_list_of_objects)
        .max_by_key(length)
        .map(|branch| branch.path)
        .filter(|_| (1..=pages as u64).contains(&profile.count))
}

impl Shape {
    pub fn show(&mut self, ui: &mut Ui, scene: &Scene, table: &Table, actions: &mut Vec<Action>) {
        let (Some(port), Some(rows)) = (&table.port, table.rows()) else { return };
        if self.port.as_ref() != Some(port) {
            *self = Self { port: Some(port.clone()), ticked: vec![] };
        }
        let (columns, profile) = (&rows.columns, table.summary().map(|summary| &*summary.profile));
        let source = scene.flow.node(&port.node).filter(|node| node.kind == "source" && port.output.is_empty());
        let place = scene.place_after(port);
        let mut add = |node: Node| Action::Add(node, place.clone());
        let has_arrays =
            tree::branches(columns, &|_| true).iter().any(|branch| matches!(branch.ty, Type::Array(_) | Type::Map(_)));

        let unwrapped = source.filter(|source| !source.settings.contains_key("records"));
        let wrapped = unwrapped.zip(profile).and_then(|(source, profile)| {
            let pages = scene.analyzer.compiled().map_or(1, |compiled| page_count(compiled, &source.name));
            Some((source, wrapped_records(columns, profile, pages)?))
        });
        let is_unused = source.is_some() && scene.flow.nodes.iter().all(|node| !node.inputs.contains(port));

        ui.horizontal(|ui| {
            widgets::caption(ui, &messages::counted(columns.len() as u64, "column"));
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                let keep = format!("Keep {}", messages::counted(self.ticked.len() as u64, "field"));
                if !self.ticked.is_empty() && widgets::primary_button(ui, icon::CHECK, &keep).clicked() {
                    actions.push(add(insert::keep(columns, &std::mem::take(&mut self.ticked))));
                } else if self.ticked.is_empty() && is_unused && has_arrays && wrapped.is_none() {
                    let label = Command::FlattenEverything.label();
                    let chip = widgets::chip(ui, label, label)
                        .on_hover_text("A table for the rows and one for each array, linked by keys");
                    actions.extend(chip.clicked().then_some(Action::Command(Command::FlattenEverything)));
                }
            });
        });
        if let Some((source, path)) = wrapped {
            let label = format!("Read the rows in {}", messages::one_line(&path.join("."), 28));
            if widgets::button(ui, icon::SPARKLE, &label)
                .on_hover_text("The file is one document with a list of records inside")
                .clicked()
            {
                actions.push(Action::Edit(Edit::Configure {
                    node: source.name.clone(),
                    setting: "records".into(),
                    value: quote_path(&path).into(),
                }));
            }
        }
        tree::show(ui, Id::new(("shape", port)), columns, ui.available_height(), |ui, branch| {
            if tree::tick(ui, branch, self.ticked.contains(&branch.path), "Tick") {
                match self.ticked.iter().position(|path| *path == branch.path) {
                    Some(place) => _ = self.ticked.remove(place),
                    None => self.ticked.push(branch.path.clone()),
                }
            }
            let profile = profile.and_then(|profile| profile_of(profile, columns, branch));
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                ui.add_space(8.0);
                actions.extend(offer(ui, branch, profile).map(&mut add));
                profile.inspect(|profile| describe(ui, profile));
            });
        });
    }
}

fn offer(ui: &mut Ui, branch: &Branch, profile: Option<&Profile>) -> Option<Node> {
    if matches!(branch.ty, Type::Array(_) | Type::Map(_)) {
        return widgets::chip(ui, "Flatten", &format!("Flatten {}", branch.dotted()))
            .clicked()
            .then(|| insert::flatten(&branch.path, branch.ty));
    }
    if branch.path.len() == 1 && matches!(branch.ty, Type::Struct(fields) if !fields.is_empty()) {
        let chip = widgets::chip(ui, "Spread", &format!("Spread {}", branch.dotted()));
        return chip
            .on_hover_text("Makes a column of each field of every struct")
            .clicked()
            .then(|| insert::node(&flatten::KIND));
    }
    let format = insert::format_of_texts(&profile.filter(|_| !branch.is_repeated)?.samples)?;
    widgets::chip(ui, "Parse", &format!("Parse the text in {}", branch.dotted()))
        .clicked()
        .then(|| insert::parse(&branch.path, format))
}

/// How often it is there, how long its arrays are, and some of its values, in the room that is left.
fn describe(ui: &mut Ui, profile: &Profile) {
    let present = share(profile.count - profile.nulls, profile.count);
    let lengths = profile.histogram.as_ref().filter(|_| profile.samples.is_empty());
    let lengths = lengths
        .map(|it| if it.min == it.max { number(it.max) } else { format!("{}–{}", number(it.min), number(it.max)) });
    let values = lengths.as_ref().map_or_else(
        || profile.samples.join(", "),
        |lengths| format!("{lengths} item{}", if lengths == "1" { "" } else { "s" }),
    );
    let filled = format!("{present} filled");
    let parts: Vec<&str> = [if profile.nulls > 0 { filled.as_str() } else { "" }, &values]
        .into_iter()
        .filter(|it| !it.is_empty())
        .collect();
    let (rect, response) =
        ui.allocate_exact_size(egui::vec2(ui.available_width().max(0.0), tree::ROW_HEIGHT), egui::Sense::hover());
    if rect.width() > 30.0 {
        paint_line(
            ui.painter(),
            rect.right_center(),
            Align2::RIGHT_CENTER,
            &parts.join(" · "),
            theme::regular(11.5),
            Theme::of(ui).faint,
            rect.width() - 8.0,
        );
    }
    response.on_hover_text(format!("Present in {present}\n{values}").trim_end());
}

impl Scene<'_> {
    /// Where a step for a port's rows goes. A sink's rows are its input's.
    pub fn place_after(&self, port: &Port) -> InsertAt {
        match self.flow.node(&port.node).filter(|node| node.kind == "sink") {
            Some(sink) => sink.inputs.first().cloned().map_or(InsertAt::Free, InsertAt::After),
            None => InsertAt::After(port.clone()),
        }
    }
}
