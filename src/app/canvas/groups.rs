//! Draws groups: an open one as a frame with a title, and a folded one as a card.

use egui::{Align2, Id, Key, Margin, Rect, Response, Sense, StrokeKind, Ui, UiBuilder, Vec2, pos2, vec2};

use super::card::{CARD_SIZE, Card, CardLayout, Footer, Tile};
use super::mirror::Gesture;
use super::{Canvas, Geometry};
use crate::app::analyzer::Status;
use crate::app::commands::Command;
use crate::app::theme::{self, Theme};
use crate::app::widgets::{self, Named, icon};
use crate::app::{Action, Scene};
use crate::authoring::grouping;
use crate::diagnostics::{ErrorKind, messages};
use crate::flow::Group;

/// A group's name while it is being typed.
pub struct Renaming {
    group: String,
    name: String,
    wants_focus: bool,
}

impl Canvas {
    pub fn rename_group(&mut self, group: &str) {
        self.renaming = Some(Renaming { group: group.to_owned(), name: group.to_owned(), wants_focus: true });
    }

    /// Shows the groups, and adds the clicks and the drags on them to the frame's gestures.
    pub(super) fn show_groups(&mut self, ui: &Ui, scene: &Scene, geometry: &mut Geometry, actions: &mut Vec<Action>) {
        for group in &scene.flow.groups {
            let Some(rect) = self.handle_rect(group, geometry) else { continue };
            let response = ui.interact(rect, Id::new(("group", &group.name)), Sense::click_and_drag());
            let response = widgets::as_button(response, format!("{} group", group.name));
            if group.is_folded {
                self.paint_folded(ui, scene, group, &response);
            } else {
                paint_frames(ui, group, &self.frames(group, geometry), rect, group.is_within(scene.selection));
            }
            if response.double_clicked() && group.is_folded {
                actions.extend(grouping::set_folded(scene.flow, &group.nodes, false).into_iter().map(Action::Edit));
            } else if response.double_clicked() {
                self.rename_group(&group.name);
            } else if response.clicked() {
                geometry.interaction.gestures.push(Gesture::Click(group.nodes.clone()));
            } else if response.dragged() {
                geometry.interaction.gestures.push(Gesture::Drag(group.nodes.clone(), response.drag_delta()));
            } else if response.secondary_clicked() {
                actions.push(Action::Select(group.nodes.clone()));
            }
            response.context_menu(|ui| {
                use Command::{Copy, Delete, Duplicate, Fold, Rename, Ungroup};
                for command in [Fold, Rename, Ungroup, Copy, Duplicate, Delete] {
                    command.menu_item(ui, scene, actions);
                }
            });
            if self.camera.is_legible() {
                show_fold_button(ui, scene, group, rect, actions);
            }
        }
    }

    /// The frames of an open group, of which the first has the title. One frame around all its cards would seem to
    /// include any other card among them, so then each has its own.
    fn frames(&self, group: &Group, geometry: &Geometry) -> Vec<Rect> {
        let cards = group.nodes.iter().filter_map(|name| geometry.cards.get(name.as_str()));
        let mut frames: Vec<Rect> = cards.map(|card| card.expand2(vec2(24.0, 10.0) * self.camera.scale())).collect();
        let Some(whole) = frames.iter().copied().reduce(Rect::union) else { return frames };
        let mut others = geometry.cards.iter().chain(&geometry.folded);
        if !others.any(|(name, card)| whole.contains(card.center()) && !group.contains(name)) {
            frames = vec![whole];
        }
        frames[0].min.y -= self.title_height();
        frames
    }

    fn title_height(&self) -> f32 {
        (26.0 * self.camera.zoom).max(16.0)
    }

    /// The area by which a group is selected and moved: its card, or the title of its frame.
    fn handle_rect(&self, group: &Group, geometry: &Geometry) -> Option<Rect> {
        if group.is_folded {
            return geometry.folded.get(group.nodes[0].as_str()).copied();
        }
        let frame = *self.frames(group, geometry).first()?;
        Some(frame.with_max_y(frame.top() + self.title_height()))
    }

    fn paint_folded(&self, ui: &Ui, scene: &Scene, group: &Group, response: &Response) {
        let theme = Theme::of(ui);
        let count = messages::counted(group.nodes.len() as u64, "node");
        let layout = CardLayout {
            tile: Tile::Group(group.nodes.len()),
            summary: count,
            size: CARD_SIZE,
            ..CardLayout::default()
        };
        let card = Card {
            name: &group.name,
            note: None,
            layout: &layout,
            rect: response.rect,
            footer: footer(scene, group, theme),
            is_selected: group.nodes.iter().any(|node| scene.is_selected(node)),
            is_hovered: response.hovered(),
        };
        // A second card behind the first shows that there is more inside.
        let behind = card.rect.translate(Vec2::splat((5.0 * self.camera.zoom).max(2.5)));
        ui.painter().rect(
            behind,
            card.corner_radius(self.camera),
            theme.raised,
            (1.0, theme.wire),
            StrokeKind::Outside,
        );
        card.paint(ui.painter(), theme, self.camera);
        let description = format!("{} · {}", layout.summary, card.footer.text);
        ui.ctx().accesskit_node_builder(response.id, |node| node.set_value(description.as_str()));
        response.clone().on_hover_text(format!("{}\n{description}", group.name));
    }

    /// Shows the field in which a group is named. Enter or a click elsewhere accepts the name, and Escape does not.
    pub(super) fn show_name_field(
        &mut self,
        ui: &mut Ui,
        scene: &Scene,
        geometry: &Geometry,
        actions: &mut Vec<Action>,
    ) {
        let Some(mut renaming) = self.renaming.take() else { return };
        let group = scene.flow.groups.iter().find(|group| group.name == renaming.group);
        let Some(handle) = group.and_then(|group| self.handle_rect(group, geometry)) else { return };
        let size = vec2(180.0, 22.0);
        let corner = handle.min.min(self.camera.rect.max - size).max(self.camera.rect.min);
        let mut ui = ui.new_child(UiBuilder::new().max_rect(Rect::from_min_size(corner, size)));
        let field = widgets::text_field(&mut renaming.name, "").margin(Margin::symmetric(6, 3));
        let field = ui.add(field.id(Id::new("group name"))).named("Group name");
        if std::mem::take(&mut renaming.wants_focus) {
            widgets::focus_and_select(&field, &renaming.group);
        } else if !ui.memory(|memory| memory.has_focus(field.id)) {
            if !ui.input(|input| input.key_pressed(Key::Escape)) {
                actions.push(Action::Edit(grouping::rename(scene.flow, &renaming.group, &renaming.name)));
            }
            return;
        }
        self.renaming = Some(renaming);
    }
}

/// The footer of a folded group: that of its node with the worst news, or else that of its last node.
fn footer(scene: &Scene, group: &Group, theme: &Theme) -> Footer {
    let urgency = |node: &&String| match scene.analyzer.status(node) {
        Status::Problem(problem) if problem.kind != ErrorKind::Unfinished => 4,
        Status::Problem(_) => 3,
        Status::Waiting | Status::Working => 2,
        Status::Ready(report) => usize::from(!report.warnings().is_empty()),
    };
    let node = group.nodes.iter().max_by_key(urgency).expect("a group has a node");
    let mut footer = Footer::of(scene, node, theme);
    if footer.needs_attention {
        footer.text = format!("{node}: {}", footer.text);
    }
    footer
}

fn paint_frames(ui: &Ui, group: &Group, frames: &[Rect], title: Rect, is_selected: bool) {
    let theme = Theme::of(ui);
    let outline = if is_selected { (1.5, theme.accent) } else { (1.0, theme.accent.gamma_multiply(0.3)) };
    for frame in frames {
        ui.painter().rect(*frame, 8.0, theme.accent.gamma_multiply(0.06), outline, StrokeKind::Inside);
    }
    let font = theme::strong((title.height() / 2.0).round().max(11.0));
    let start = title.left_center() + vec2(8.0, 1.0);
    widgets::paint_line(
        ui.painter(),
        start,
        Align2::LEFT_CENTER,
        &group.name,
        font,
        theme.accent,
        title.width() - 32.0,
    );
}

fn show_fold_button(ui: &Ui, scene: &Scene, group: &Group, handle: Rect, actions: &mut Vec<Action>) {
    let theme = Theme::of(ui);
    let (verb, icon) =
        if group.is_folded { ("Unfold", icon::ARROWS_OUT_SIMPLE) } else { ("Fold", icon::ARROWS_IN_SIMPLE) };
    let centre = pos2(handle.right() - 11.0, handle.top() + (handle.height() / 2.0).min(13.0));
    let id = Id::new(("fold button", &group.name));
    let button = ui.interact(Rect::from_center_size(centre, Vec2::splat(16.0)), id, Sense::click());
    if button.hovered() {
        ui.painter().rect_filled(button.rect, 4.0, theme.hover);
    }
    ui.painter().text(centre, Align2::CENTER_CENTER, icon, theme::icons(12.0), theme.accent);
    let name = format!("{verb} {}", group.name);
    if widgets::as_button(button, &name).on_hover_text(&name).clicked() {
        actions.extend(grouping::set_folded(scene.flow, &group.nodes, !group.is_folded).into_iter().map(Action::Edit));
    }
}
