//! Saves a chart as a picture, at a size that suits a page and does not depend on the window's.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use egui::epaint::text::{Fonts, TextOptions};
use egui::{Ui, Vec2, vec2};

use super::{layout, raster, svg};
use crate::app::App;
use crate::app::background::Task;
use crate::app::theme::{self, Theme};
use crate::diagnostics::Result;
use crate::disk::commit::write_atomically;
use crate::engine::chart::Chart;

const SIZE: Vec2 = vec2(800.0, 500.0);
const MARGIN: f32 = 22.0;
const PIXELS_PER_POINT: f32 = 2.0;
const MAX_NAME_CHARS: usize = 60;
const FAILURE_TITLE: &str = "The picture could not be saved";

#[derive(Clone, Copy, PartialEq)]
pub enum PictureFormat {
    Png,
    Svg,
}

impl PictureFormat {
    pub const ALL: [Self; 2] = [Self::Png, Self::Svg];

    pub fn extension(self) -> &'static str {
        match self {
            Self::Png => "png",
            Self::Svg => "svg",
        }
    }

    fn of(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        Self::ALL.into_iter().find(|format| extension.eq_ignore_ascii_case(format.extension()))
    }
}

/// A chart that is about to be saved, in the colours of the window.
pub struct Picture {
    chart: Arc<Chart>,
    /// The format, unless the file's name says otherwise.
    pub format: PictureFormat,
    theme: &'static Theme,
    text_options: TextOptions,
}

impl Picture {
    pub(super) fn new(ui: &Ui, chart: Arc<Chart>, format: PictureFormat) -> Self {
        Self { chart, format, theme: Theme::of(ui), text_options: ui.visuals().text_options }
    }

    /// The chart's title, without the characters that some system forbids in a file's name.
    pub fn suggested_name(&self) -> String {
        let title: String = self.chart.title().chars().take(MAX_NAME_CHARS).collect();
        let words: Vec<&str> = title.split(|ch: char| !ch.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        format!("{}.{}", words.join(" "), self.format.extension())
    }

    /// Adds the format's extension to a path that does not end in a picture's.
    pub fn with_extension(&self, path: &Path) -> PathBuf {
        if PictureFormat::of(path).is_some() {
            path.to_owned()
        } else {
            path.with_added_extension(self.format.extension())
        }
    }

    fn save(&self, path: &Path) -> Result<()> {
        let mut fonts = Fonts::new(self.text_options, theme::fonts());
        let drawing =
            layout::draw(&self.chart, SIZE, MARGIN, self.theme, &mut fonts.with_pixels_per_point(PIXELS_PER_POINT));
        let bytes = match PictureFormat::of(path).unwrap_or(self.format) {
            PictureFormat::Png => raster::png(&drawing, &mut fonts, PIXELS_PER_POINT)?,
            PictureFormat::Svg => svg::svg(&drawing, &self.chart.title()).into_bytes(),
        };
        write_atomically(path, &bytes)
    }
}

impl App {
    /// Starts to draw and write a picture in the background.
    pub(in crate::app) fn save_picture(&mut self, context: &egui::Context, picture: Picture, path: PathBuf) {
        if self.ok_or_show_error(FAILURE_TITLE, self.check_may_replace(&path)).is_some() {
            self.picture_saves.push(Task::start(context, move |_, _| picture.save(&path).map(|()| path)));
        }
    }

    /// Reports on each picture whose saving has ended.
    pub(in crate::app) fn poll_picture_saves(&mut self, context: &egui::Context) {
        for mut task in std::mem::take(&mut self.picture_saves) {
            let Some(result) = task.poll() else {
                self.picture_saves.push(task);
                continue;
            };
            if let Some(path) = self.ok_or_show_error(FAILURE_TITLE, result) {
                self.show_toast(context, format!("Saved the chart as {}", path.display()));
            }
        }
    }
}
