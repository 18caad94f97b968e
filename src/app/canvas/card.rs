//! Paints a node: its kind, its name, what it does, and its rows or its problem.

use egui::{Align2, Color32, FontId, Painter, Pos2, Rect, Shadow, Stroke, StrokeKind, Vec2, vec2};

use crate::app::analyzer::Status;
use crate::app::theme::{self, Theme};
use crate::app::widgets::{self, icon, paint_line};
use crate::diagnostics::{ErrorKind, messages};
use crate::flow::Node;
use crate::nodes;

pub const CARD_SIZE: Vec2 = vec2(200.0, 80.0);
/// How far down the main ports are, and from one port to the next.
pub const PORT_LEVEL: f32 = 27.0;
pub const PORT_STEP: f32 = 24.0;
/// Smaller than this, text is a smudge, and a card shows just its name.
const LEAST_ZOOM_FOR_DETAIL: f32 = 0.45;

/// A card grows to hold its ports.
pub fn size(node: &Node) -> Vec2 {
    let ports = super::mirror::sockets_of(node).iter().map(Vec::len).max().unwrap_or(0);
    CARD_SIZE + vec2(0.0, ports.saturating_sub(2) as f32 * PORT_STEP)
}

pub struct Card<'a> {
    pub node: &'a Node,
    pub rect: Rect,
    pub status: Status<'a>,
    /// Its rows so far, while the flow runs.
    pub live_rows: Option<u64>,
    pub is_selected: bool,
    pub is_hovered: bool,
}

impl Card<'_> {
    /// The icon, colour and words of the card's last line.
    pub fn footer(&self, theme: &Theme) -> (&'static str, Color32, String) {
        match (&self.status, self.live_rows) {
            (_, Some(rows)) => (icon::PLAY, theme.accent, format!("{}…", messages::counted(rows, "row"))),
            (Status::Working, _) => (icon::DOTS_THREE, theme.faint, "Counting".into()),
            (Status::Waiting, _) => (icon::HOURGLASS, theme.faint, "Waiting for its input".into()),
            (Status::Problem(problem), _) if problem.kind == ErrorKind::Unfinished => {
                (icon::INFO, theme.accent, widgets::sentence(&problem.text()))
            }
            (Status::Problem(problem), _) => (icon::WARNING_CIRCLE, theme.problem, widgets::sentence(&problem.text())),
            (Status::Ready(report), _) => {
                let rows = messages::counted(report.rows_out.unwrap_or(0), "row");
                match report.remarks().len() as u64 {
                    0 => (icon::ROWS, theme.muted, rows),
                    count => (icon::WARNING, theme.warning, format!("{rows} · {}", messages::counted(count, "notice"))),
                }
            }
        }
    }

    pub fn paint(&self, painter: &Painter, theme: &Theme, zoom: f32) {
        let kind = nodes::kind(&self.node.kind).ok();
        let at = |x: f32, y: f32| self.rect.min + vec2(x, y) * zoom;
        // Few sizes, since each one is a new set of glyphs.
        let font = |family: fn(f32) -> FontId, size: f32| family((size * zoom * 2.0).round().max(2.0) / 2.0);
        let (footer_icon, footer_colour, footer) = self.footer(theme);
        let outline = match () {
            () if self.is_selected => Stroke::new(2.0, theme.accent),
            () if footer_colour == theme.problem => Stroke::new(1.5, theme.problem),
            () => Stroke::new(1.0, if self.is_hovered { theme.faint } else { theme.border }),
        };
        painter.add(Shadow { offset: [0, 2], blur: 8, spread: 0, color: theme.shadow }.as_shape(self.rect, 9.0 * zoom));
        painter.rect(self.rect, 9.0 * zoom, theme.raised, outline, StrokeKind::Outside);
        if zoom < LEAST_ZOOM_FOR_DETAIL {
            widgets::paint_tile(painter, theme, Rect::from_min_max(at(8.0, 16.0), at(56.0, 64.0)), kind);
            paint_line(
                painter,
                at(64.0, 40.0),
                Align2::LEFT_CENTER,
                &self.node.name,
                font(theme::strong, 26.0),
                theme.text,
                130.0 * zoom,
            );
            if [theme.warning, theme.problem].contains(&footer_colour) {
                painter.circle_filled(self.rect.right_top(), 4.0, footer_colour);
            }
            return;
        }
        widgets::paint_tile(painter, theme, Rect::from_min_max(at(12.0, 11.0), at(44.0, 43.0)), kind);
        let summary = kind.map_or_else(|| self.node.kind.clone(), |kind| (kind.summary)(self.node));
        let summary = kind.filter(|_| summary.is_empty()).map_or(summary.as_str(), |kind| kind.title);
        let line = |at: Pos2, text: &str, font, colour| {
            paint_line(painter, at, Align2::LEFT_CENTER, text, font, colour, self.rect.right() - at.x - 9.0 * zoom)
        };
        line(at(53.0, 19.0), &self.node.name, font(theme::strong, 13.5), theme.text);
        line(at(53.0, 36.0), summary, font(theme::regular, 11.5), theme.muted);
        let bottom = self.rect.height() / zoom;
        painter.hline(self.rect.x_range(), at(0.0, bottom - 26.0).y, (1.0, theme.border));
        line(at(12.0, bottom - 13.0), footer_icon, font(theme::icons, 13.0), footer_colour);
        line(at(30.0, bottom - 13.0), &footer, font(theme::regular, 11.5), footer_colour);
        if let Some(note) = nodes::NOTE.text(self.node) {
            let mut job =
                egui::text::LayoutJob::simple(note.into(), font(theme::regular, 11.5), theme.muted, 192.0 * zoom);
            job.wrap.max_rows = 3;
            painter.galley(at(4.0, bottom + 6.0), painter.layout_job(job), theme.muted);
        }
    }
}

pub fn paint_port(painter: &Painter, theme: &Theme, at: Pos2, zoom: f32, is_wired: bool, is_lit: bool) {
    let colour = if is_lit { theme.accent } else { theme.wire };
    let radius = if is_lit { 6.5 } else { 5.0 } * zoom.clamp(0.5, 1.3);
    painter.circle(at, radius, if is_wired || is_lit { colour } else { theme.raised }, (1.5, colour));
}
