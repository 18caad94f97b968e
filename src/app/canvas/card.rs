//! A node's card, which shows its kind, its name, a summary of its settings, and its row count or its problem.

use egui::text::LayoutJob;
use egui::{Align2, Color32, FontId, Painter, Pos2, Rect, Shadow, Stroke, StrokeKind, Vec2, vec2};

use super::ports::Socket;
use crate::app::analyzer::Status;
use crate::app::problems;
use crate::app::theme::{self, Theme};
use crate::app::widgets::{self, icon, paint_line};
use crate::diagnostics::{ErrorKind, messages};
use crate::flow::{Node, Port};
use crate::nodes::{self, Kind};

/// The size of a card with at most two ports on a side.
pub const CARD_SIZE: Vec2 = vec2(200.0, 80.0);
/// The distance from the top of a card to its first input and its first output.
pub const FIRST_PORT_Y: f32 = 27.0;
pub const PORT_SPACING: f32 = 24.0;
/// Below this zoom small text is illegible, so a card shows only its name.
const MIN_ZOOM_FOR_DETAIL: f32 = 0.45;

/// What a card derives from its node's settings. It is kept between frames, since deriving it parses them.
pub struct CardLayout {
    kind: Option<&'static Kind>,
    summary: String,
    /// The inputs and the outputs are listed from the top.
    pub inputs: Vec<Socket>,
    pub outputs: Vec<Socket>,
    pub size: Vec2,
}

impl CardLayout {
    pub fn of(node: &Node) -> Self {
        let kind = nodes::kind(&node.kind).ok();
        let mut summary = kind.map_or_else(|| node.kind.clone(), |kind| (kind.summary)(node));
        if let Some(kind) = kind
            && summary.is_empty()
        {
            summary = kind.title.to_owned();
        }
        let input_count = kind.map_or(node.inputs.len(), |kind| kind.input_ports(node));
        let inputs = (0..input_count).map(|index| Socket::Input { node: node.name.clone(), index }).collect();
        let output_socket = |output| Socket::Output(Port { node: node.name.clone(), output });
        let outputs: Vec<Socket> = nodes::outputs(node).into_iter().map(output_socket).collect();
        let extra_ports = input_count.max(outputs.len()).saturating_sub(2);
        Self { kind, summary, inputs, outputs, size: CARD_SIZE + vec2(0.0, extra_ports as f32 * PORT_SPACING) }
    }
}

pub struct Card<'a> {
    pub node: &'a Node,
    pub layout: &'a CardLayout,
    pub rect: Rect,
    pub status: Status<'a>,
    /// The rows that the node has produced, while the flow runs.
    pub rows_so_far: Option<u64>,
    pub is_selected: bool,
    pub is_hovered: bool,
}

/// The last line of a card.
pub struct Footer {
    icon: &'static str,
    colour: Color32,
    pub text: String,
}

impl Card<'_> {
    pub fn footer(&self, theme: &Theme) -> Footer {
        let footer = |icon, colour, text| Footer { icon, colour, text };
        if let Some(rows) = self.rows_so_far {
            return footer(icon::PLAY, theme.accent, format!("{}…", messages::counted(rows, "row")));
        }
        match &self.status {
            Status::Working => footer(icon::DOTS_THREE, theme.faint, "Counting".into()),
            Status::Waiting => footer(icon::HOURGLASS, theme.faint, "Waiting for its input".into()),
            Status::Problem(problem) if problem.kind == ErrorKind::Unfinished => {
                footer(icon::INFO, theme.accent, widgets::sentence(&problem.text()))
            }
            Status::Problem(problem) => {
                let text = problems::with_labels(self.node, &problem.text());
                footer(icon::WARNING_CIRCLE, theme.problem, widgets::sentence(&text))
            }
            Status::Ready(report) => {
                let rows = messages::counted(report.rows_out.unwrap_or(0), "row");
                match report.warnings().len() as u64 {
                    0 => footer(icon::ROWS, theme.muted, rows),
                    count => {
                        footer(icon::WARNING, theme.warning, format!("{rows} · {}", messages::counted(count, "note")))
                    }
                }
            }
        }
    }

    pub fn paint(&self, painter: &Painter, theme: &Theme, zoom: f32) {
        let outline = if self.is_selected {
            Stroke::new(2.0, theme.accent)
        } else if self.has_error() {
            Stroke::new(1.5, theme.problem)
        } else if self.is_hovered {
            Stroke::new(1.0, theme.faint)
        } else {
            Stroke::new(1.0, theme.border)
        };
        painter.add(Shadow { offset: [0, 2], blur: 8, spread: 0, color: theme.shadow }.as_shape(self.rect, 9.0 * zoom));
        painter.rect(self.rect, 9.0 * zoom, theme.raised, outline, StrokeKind::Outside);
        if zoom < MIN_ZOOM_FOR_DETAIL {
            self.paint_name_only(painter, theme, zoom);
        } else {
            self.paint_details(painter, theme, zoom);
        }
    }

    fn has_error(&self) -> bool {
        self.rows_so_far.is_none() && matches!(self.status, Status::Problem(it) if it.kind != ErrorKind::Unfinished)
    }

    fn paint_name_only(&self, painter: &Painter, theme: &Theme, zoom: f32) {
        let at = |x: f32, y: f32| self.rect.min + vec2(x, y) * zoom;
        widgets::paint_tile(painter, theme, Rect::from_min_max(at(8.0, 16.0), at(56.0, 64.0)), self.layout.kind);
        let font = theme::strong(font_size(26.0, zoom));
        paint_line(painter, at(64.0, 40.0), Align2::LEFT_CENTER, &self.node.name, font, theme.text, 130.0 * zoom);
        let Footer { colour, .. } = self.footer(theme);
        if colour == theme.warning || colour == theme.problem {
            painter.circle_filled(self.rect.right_top(), 4.0, colour);
        }
    }

    fn paint_details(&self, painter: &Painter, theme: &Theme, zoom: f32) {
        let at = |x: f32, y: f32| self.rect.min + vec2(x, y) * zoom;
        let line = |start: Pos2, text: &str, font: FontId, colour: Color32| {
            let width = self.rect.right() - start.x - 9.0 * zoom;
            paint_line(painter, start, Align2::LEFT_CENTER, text, font, colour, width);
        };
        let small_font = theme::regular(font_size(11.5, zoom));
        widgets::paint_tile(painter, theme, Rect::from_min_max(at(12.0, 11.0), at(44.0, 43.0)), self.layout.kind);
        line(at(53.0, 19.0), &self.node.name, theme::strong(font_size(13.5, zoom)), theme.text);
        line(at(53.0, 36.0), &self.layout.summary, small_font.clone(), theme.muted);

        let bottom = self.layout.size.y;
        let footer = self.footer(theme);
        painter.hline(self.rect.x_range(), at(0.0, bottom - 26.0).y, (1.0, theme.border));
        line(at(12.0, bottom - 13.0), footer.icon, theme::icons(font_size(13.0, zoom)), footer.colour);
        line(at(30.0, bottom - 13.0), &footer.text, small_font.clone(), footer.colour);
        if let Some(note) = nodes::NOTE.get(self.node) {
            let mut job = LayoutJob::simple(note, small_font, theme.muted, 192.0 * zoom);
            job.wrap.max_rows = 3;
            painter.galley(at(4.0, bottom + 6.0), painter.layout_job(job), theme.muted);
        }
    }
}

/// Scales a font size and rounds it to half points, since every distinct size is rasterised again.
fn font_size(size: f32, zoom: f32) -> f32 {
    (size * zoom * 2.0).round().max(2.0) / 2.0
}
