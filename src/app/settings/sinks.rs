//! Where several selected sinks write: their format, and their folder, workbook or database.

use std::path::Path;

use egui::{ComboBox, Id, Key, Ui};

use super::several::MIXED;
use crate::app::Action;
use crate::app::widgets::{self, Named};
use crate::authoring::retarget::{self, Target};
use crate::connect::Location;
use crate::diagnostics::{Error, Result, messages};
use crate::flow::{Edit, Flow, Node};
use crate::formats::Format;
use crate::nodes::common::paths;

const FIELD: &str = "place of the sinks";
const EXAMPLES: usize = 3;

/// A place that has been typed but not yet applied, since the names in it are made for the whole path.
pub struct Draft {
    text: String,
    pub edits: Result<Vec<Edit>>,
}

impl Draft {
    pub fn is_left(context: &egui::Context) -> bool {
        !context.memory(|memory| memory.has_focus(Id::new(FIELD)))
    }
}

pub fn show(ui: &mut Ui, flow: &Flow, sinks: &[&Node], draft: &mut Option<Draft>, actions: &mut Vec<Action>) {
    let target = Target::of(sinks);
    let targets = Target::all();
    ui.add_space(6.0);
    widgets::caption(ui, &format!("The {} write", messages::counted(sinks.len() as u64, "sink")));
    let selected = targets.iter().find(|(it, _)| Some(*it) == target).map_or(MIXED, |(_, label)| label);
    let combo = ComboBox::from_id_salt("target of the sinks").width(ui.available_width()).icon(widgets::caret);
    let combo = combo.selected_text(selected).show_ui(ui, |ui| {
        for (option, label) in targets {
            if ui.selectable_label(Some(option) == target, label).clicked() && Some(option) != target {
                actions.extend(retarget::set_target(flow, sinks, option).into_iter().map(Action::Edit));
            }
        }
    });
    combo.response.named("The sinks write");

    let (label, place) = match target {
        Some(Target::Workbook) => ("Workbook", Some(paths::written(sinks[0]))),
        Some(Target::Database) => ("SQLite file or address", Some(paths::written(sinks[0]))),
        _ => ("Folder", retarget::common_folder(sinks)),
    };
    ui.add_space(6.0);
    widgets::caption(ui, label);
    let mut text = draft.as_ref().map_or(place.unwrap_or_default(), |draft| &draft.text).to_owned();
    let hint = if place.is_some() { "The flow's folder" } else { MIXED };
    let field = ui.add(widgets::text_field(&mut text, hint).id(Id::new(FIELD))).named(label);
    if field.changed() {
        *draft = Some(Draft { edits: edits_for(flow, sinks, target, text.trim()), text });
    } else if ui.input(|input| input.key_pressed(Key::Escape)) {
        *draft = None;
    }
    if let Some(Draft { edits: Err(error), .. }) = draft {
        widgets::problem(ui, error);
    } else {
        let mut names: Vec<String> = sinks.iter().take(EXAMPLES).map(|sink| retarget::describe(sink, target)).collect();
        if sinks.len() > EXAMPLES {
            names.push(format!("and {} more", sinks.len() - EXAMPLES));
        }
        widgets::hint(ui, names.join(", "));
    }
}

fn edits_for(flow: &Flow, sinks: &[&Node], target: Option<Target>, place: &str) -> Result<Vec<Edit>> {
    let location = Location::parse(place);
    match target {
        Some(Target::Workbook) if Format::of_path(Path::new(place)) != Some(Format::Excel) => {
            Err(Error::unfinished("name a workbook, such as out/tables.xlsx"))
        }
        Some(Target::Database) if !location.is_database() => {
            Err(Error::unfinished("name an SQLite file, such as out/tables.sqlite, or a postgres:// address"))
        }
        Some(Target::Workbook | Target::Database) => Ok(retarget::set_shared_path(flow, sinks, place)),
        _ if location.is_database() => Err(Error::unfinished("choose \"One database\" above to write tables")),
        _ => Ok(retarget::set_folder(flow, sinks, place)),
    }
}
