//! The description of a drawn chart, from which the window, a PNG file and an SVG file all get their picture.

use egui::emath::{GuiRounding, Rot2};
use egui::epaint::TextShape;
use egui::epaint::text::FontsView;
use egui::{Align, Color32, FontId, Mesh, Pos2, Rect, Shape, Vec2, vec2};

use crate::app::theme;
use crate::diagnostics::messages;
use crate::engine::chart::Point;

/// No label has room for more characters than this.
const MAX_LABEL_CHARS: usize = 300;

/// Positions are in points, from the top left corner.
pub struct Drawing {
    pub size: Vec2,
    pub background: Color32,
    /// From the back to the front.
    pub marks: Vec<Mark>,
    pub targets: Vec<Target>,
}

pub enum Mark {
    Rect { rect: Rect, colour: Color32 },
    Line { points: Vec<Pos2>, width: f32, colour: Color32 },
    Dot { centre: Pos2, radius: f32, colour: Color32 },
    Text(Text),
}

/// One line of text.
pub struct Text {
    pub text: String,
    /// The point that it is aligned to and turned about, which is half way up its height.
    pub at: Pos2,
    pub align: Align,
    /// Clockwise, in radians.
    pub angle: f32,
    pub style: TextStyle,
}

#[derive(Clone, Copy)]
pub struct TextStyle {
    pub size: f32,
    pub is_strong: bool,
    pub colour: Color32,
}

/// The place of a bar, a point or a cell, where the pointer finds its values.
pub struct Target {
    pub rect: Rect,
    pub series: usize,
    pub point: Point,
}

impl TextStyle {
    fn font(self) -> FontId {
        if self.is_strong { theme::strong(self.size) } else { theme::regular(self.size) }
    }

    pub fn width(self, fonts: &mut FontsView, text: &str) -> f32 {
        fonts.layout_no_wrap(text.to_owned(), self.font(), self.colour).size().x
    }

    /// The text on one line, cut short with an ellipsis if it is wider than `width`.
    pub fn truncate(self, fonts: &mut FontsView, text: &str, width: f32) -> String {
        let text = messages::one_line(text, MAX_LABEL_CHARS);
        if self.width(fonts, &text) <= width + 0.5 {
            return text;
        }
        let ends: Vec<usize> = text.char_indices().map(|(index, _)| index).collect();
        let cut = |end: usize| format!("{}…", text[..end].trim_end());
        let fitting = ends.partition_point(|end| self.width(fonts, &cut(*end)) <= width);
        cut(ends.get(fitting.saturating_sub(1)).copied().unwrap_or(0))
    }

    /// The lines that a text takes at `width`.
    pub fn wrap(self, fonts: &mut FontsView, text: &str, width: f32) -> Vec<String> {
        let galley = fonts.layout(text.to_owned(), self.font(), self.colour, width);
        galley.rows.iter().map(|row| row.text().trim_end().to_owned()).collect()
    }
}

impl Drawing {
    pub fn text(&mut self, text: impl Into<String>, at: Pos2, align: Align, style: TextStyle) {
        self.marks.push(Mark::Text(Text { text: text.into(), at, align, angle: 0.0, style }));
    }

    /// The marks as egui's shapes, moved by `offset`. The background is left out.
    pub fn shapes(&self, fonts: &mut FontsView, offset: Vec2, pixels_per_point: f32) -> Vec<Shape> {
        let mut shapes = Vec::new();
        // A grid has tens of thousands of cells, which one mesh draws far sooner than as many shapes.
        let mut rects = Mesh::default();
        for mark in &self.marks {
            if !matches!(mark, Mark::Rect { .. }) && !rects.is_empty() {
                shapes.push(Shape::mesh(std::mem::take(&mut rects)));
            }
            match mark {
                Mark::Rect { rect, colour } => {
                    rects.add_colored_rect(rect.translate(offset).round_to_pixels(pixels_per_point), *colour);
                }
                // The joins of a path would stick out past the sharp peaks of a line.
                Mark::Line { points, width, colour } => {
                    for pair in points.windows(2) {
                        let ends = [pair[0] + offset, pair[1] + offset];
                        shapes.push(Shape::Path(egui::epaint::PathShape::line(ends.to_vec(), (*width, *colour))));
                    }
                }
                Mark::Dot { centre, radius, colour } => {
                    shapes.push(Shape::circle_filled(*centre + offset, *radius, *colour))
                }
                Mark::Text(Text { text, at, align, angle, style }) => {
                    let galley = fonts.layout_no_wrap(text.clone(), style.font(), style.colour);
                    let anchor = galley.size() * vec2(align.to_factor(), 0.5);
                    let corner = *at + offset - Rot2::from_angle(*angle) * anchor;
                    shapes.push(TextShape::new(corner, galley, style.colour).with_angle(*angle).into());
                }
            }
        }
        shapes.push(Shape::mesh(rects));
        shapes
    }

    /// The target nearest to a position, if it is within `reach`. Of several as near, it is the one in front.
    pub fn target_near(&self, position: Pos2, reach: f32) -> Option<&Target> {
        let distance = |target: &Target| target.rect.distance_sq_to_pos(position);
        let nearest = self.targets.iter().rev().min_by(|a, b| distance(a).total_cmp(&distance(b)))?;
        (distance(nearest) <= reach * reach).then_some(nearest)
    }
}
