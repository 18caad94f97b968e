//! The pickers for sort keys and for the keys that two inputs are matched on.

use egui::{Align, ComboBox, Layout, Popup, Ui, vec2};

use super::Form;
use super::menus::column_menu;
use crate::app::theme::Theme;
use crate::app::tree::{self, Branch};
use crate::app::widgets::{self, Named, icon};
use crate::nodes::common::{join_keys, sort_keys};
use crate::value::{Fields, quote_name, quote_path};

const MAX_SUGGESTED: usize = 3;

fn is_plain(branch: &Branch) -> bool {
    !branch.is_repeated && !branch.ty.is_nested()
}

/// The button that turns a sort key around.
pub fn direction(ui: &mut Ui, line: &mut String) {
    let Ok(sort_keys::ParsedSortKey { value, descending: descends, nulls_first: nulls }) = sort_keys::parse(line)
    else {
        return;
    };
    let (glyph, verb) =
        if descends { (icon::SORT_DESCENDING, "Smallest first") } else { (icon::SORT_ASCENDING, "Largest first") };
    if widgets::icon_button(ui, glyph, &format!("{verb}: {}", &line[value.span.clone()])).clicked() {
        let arguments = [Some(value), nulls].into_iter().flatten().map(|part| &line[part.span]).collect::<Vec<_>>();
        *line = match (descends, arguments.as_slice()) {
            (true, [only]) => (*only).to_owned(),
            _ => format!("{}({})", if descends { "asc" } else { "desc" }, arguments.join(", ")),
        };
    }
}

/// The keys that the names suggest: `customer_id` or `customer` with `id`, and then those that both sides have.
fn likely_pairs(sides: [&Fields; 2], right_node: &str) -> Vec<String> {
    let [left, right] =
        sides.map(|side| tree::branches(side, &|_| true).into_iter().filter(is_plain).take(200).collect::<Vec<_>>());
    let squashed = |name: &str| name.to_lowercase().replace(|sign: char| !sign.is_alphanumeric(), "");
    let thing = squashed(right_node.trim_end_matches('s'));
    let pairs = left
        .iter()
        .flat_map(|ours| right.iter().map(move |theirs| (ours, theirs)))
        .filter(|(ours, theirs)| ours.ty.common(theirs.ty).is_some());
    let mut ranked: Vec<_> = pairs
        .filter_map(|(ours, theirs)| {
            let (own, its) = (squashed(&ours.dotted()), squashed(&theirs.dotted()));
            let rank =
                [own == thing.clone() + &its, own == thing && its == "id", own == its].iter().position(|fits| *fits)?;
            Some((rank, format!("{} == {}", quote_path(&ours.path), quote_path(&theirs.path))))
        })
        .collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, line)| line).take(MAX_SUGGESTED).collect()
}

impl Form<'_> {
    pub(super) fn add_sort_key(&self, ui: &mut Ui, input: usize, lines: &mut Vec<String>) {
        let Some(columns) = self.input_at(input) else { return };
        let button = widgets::button(ui, icon::PLUS, "Column").named(format!("{}: add a column", self.setting.label));
        Popup::menu(&button)
            .show(|ui| lines.extend(column_menu(ui, columns, is_plain).map(|(path, _)| quote_path(&path))));
    }

    fn sides(&self) -> Option<[&Fields; 2]> {
        Some([self.input_at(0)?, self.input_at(1)?])
    }

    fn suggestions(&self) -> Vec<String> {
        self.sides().map(|sides| likely_pairs(sides, &self.node.inputs[1].node)).unwrap_or_default()
    }

    /// Before there are keys, the likely ones; then how well they match.
    pub(super) fn offer_pairs(&self, ui: &mut Ui, lines: &mut Vec<String>) {
        if lines.is_empty() {
            let chosen =
                self.suggestions().into_iter().filter(|line| widgets::button(ui, icon::SPARKLE, line).clicked());
            return lines.extend(chosen.collect::<Vec<_>>());
        }
        let Some(report) = self.scene.analyzer.report(&self.node.name).filter(|report| report.rows_out.is_some())
        else {
            widgets::hint(ui, "Unmatched rows are counted here");
            return;
        };
        let counts: Vec<String> = report
            .stats
            .counts
            .iter()
            .map(|(what, count)| format!("{} {what}", indicatif::HumanCount(*count)))
            .collect();
        let (text, colour) = if counts.is_empty() {
            ("Every row has a match".into(), Theme::of(ui).success)
        } else {
            (counts.join(", "), Theme::of(ui).warning)
        };
        ui.add(egui::Label::new(egui::RichText::new(text).small().color(colour)).wrap());
    }

    pub(super) fn add_pair(&self, ui: &mut Ui, lines: &mut Vec<String>) {
        let Some([left, right]) = self.sides().map(|sides| sides.map(|side| side.names().next().map(quote_name)))
        else {
            return;
        };
        if let Some((left, right)) =
            left.zip(right).filter(|_| widgets::button(ui, icon::PLUS, "Pair of columns").clicked())
        {
            let likely = self.suggestions().into_iter().find(|line| !lines.contains(line));
            lines.push(likely.unwrap_or_else(|| format!("{left} == {right}")));
        }
    }

    /// Two menus, for a line that is no more than two paths and is not being typed. Gives whether it is such a line.
    pub(super) fn pick_pair(&self, ui: &mut Ui, place: usize, line: &mut String) -> bool {
        let is_typed = ui.memory(|memory| memory.has_focus(self.id().with(place)));
        let (Ok((written, join_keys::Equality::Exact)), Some(sides), false) =
            (join_keys::parse_pair(line), self.sides(), is_typed)
        else {
            return false;
        };
        let [Some(left), Some(right)] = written.map(|side| side.as_path().map(|path| quote_path(&path))) else {
            return false;
        };
        let (mut paths, width) = ([left, right], (ui.available_width() - 22.0) / 2.0);
        let before = paths.clone();
        ui.allocate_ui_with_layout(vec2(ui.available_width(), 26.0), Layout::left_to_right(Align::Center), |ui| {
            ui.spacing_mut().item_spacing.x = 5.0;
            for (side, name) in ["Left", "Right"].into_iter().enumerate() {
                let menu = ComboBox::from_id_salt((place, side))
                    .width(width)
                    .truncate()
                    .selected_text(paths[side].clone())
                    .icon(super::simple::caret);
                let shown = ui
                    .allocate_ui(vec2(width, 26.0), |ui| {
                        menu.show_ui(ui, |ui| column_menu(ui, sides[side], |branch| !branch.is_repeated))
                    })
                    .inner;
                shown.inner.flatten().inspect(|(path, _)| paths[side] = quote_path(path));
                shown.response.named(format!("{name} key {}", place + 1));
                (side == 0).then(|| widgets::muted(ui, "="));
            }
        });
        if paths != before {
            *line = paths.join(" == ");
        }
        true
    }
}
