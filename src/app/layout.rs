//! Remembers the window's layout between starts: its size, its panels, and the view of each recent flow.
//!
//! Nothing here is worth an error. A file that cannot be read, or is of another version, gives the default layout.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use egui::{Context, Id, PanelState, Pos2, Rect, Vec2, vec2};
use serde::{Deserialize, Serialize};

use super::App;
use super::canvas::View;
use crate::disk::commit::write_atomically;

const FILE: &str = "layout.json";
const VERSION: u64 = 1;
const MAX_VIEWS: usize = 20;
/// A change is written once the layout has stayed the same for this long.
const SAVE_DELAY_SECONDS: f64 = 0.5;
const DEFAULT_WINDOW_SIZE: Vec2 = vec2(1360.0, 860.0);
pub const MIN_WINDOW_SIZE: Vec2 = vec2(900.0, 560.0);
/// The window is also kept within the screen, where the system tells its size.
const MAX_SIZE: Vec2 = Vec2::splat(8192.0);

// The ids of the panels that can be resized.
pub const SETTINGS: &str = "settings";
pub const PREVIEW: &str = "preview";
pub const SCHEMA: &str = "shape";
pub const DETAIL: &str = "detail";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Layout {
    version: u64,
    /// The window's size while it is not maximized.
    size: Option<[f32; 2]>,
    pub is_maximized: bool,
    /// The width and the height of each panel, by its id.
    panels: BTreeMap<String, [f32; 2]>,
    pub hides_palette: bool,
    pub hides_schema: bool,
    /// The views that the user has chosen, by flow file, the latest last.
    views: Vec<(PathBuf, View)>,
}

impl Layout {
    pub fn read(folder: &Path) -> Self {
        let stored = std::fs::read(folder.join(FILE)).ok().and_then(|json| serde_json::from_slice::<Self>(&json).ok());
        stored.filter(|layout| layout.version == VERSION).unwrap_or(Self { version: VERSION, ..Self::default() })
    }

    pub fn window_size(&self) -> Vec2 {
        self.size.map_or(DEFAULT_WINDOW_SIZE, |size| Vec2::from(size).clamp(MIN_WINDOW_SIZE, MAX_SIZE))
    }

    pub fn view_of(&self, flow: &Path) -> Option<View> {
        self.views.iter().find(|(path, _)| path == flow).map(|(_, view)| *view)
    }

    fn set_view(&mut self, flow: &Path, view: Option<View>) {
        self.views.retain(|(path, _)| path != flow);
        self.views.extend(view.map(|view| (flow.to_owned(), view)));
        self.views.drain(..self.views.len().saturating_sub(MAX_VIEWS));
    }

    /// Takes the sizes that the window and its panels have now.
    fn measure(&mut self, context: &Context) {
        let viewport = context.input(|input| input.viewport().clone());
        self.is_maximized = viewport.maximized.unwrap_or(false);
        if !self.is_maximized && viewport.fullscreen != Some(true) && viewport.minimized != Some(true) {
            self.size = Some(context.viewport_rect().size().into());
        }
        for panel in [SETTINGS, PREVIEW, SCHEMA, DETAIL] {
            if let Some(rect) = panel_rect(context, panel) {
                self.panels.insert(panel.to_owned(), rect.size().into());
            }
        }
    }
}

/// Where a panel was when it was last shown.
pub fn panel_rect(context: &Context, panel: &str) -> Option<Rect> {
    PanelState::load(context, Id::new(panel)).map(|state| state.outer_rect)
}

/// The layout and its file, which a thread writes so that no frame waits for the disk.
pub struct LayoutStore {
    pub layout: Layout,
    file: PathBuf,
    /// When to write the last change, in egui's time.
    due: Option<f64>,
    writer: Option<JoinHandle<()>>,
}

impl LayoutStore {
    /// Reads the layout and gives the panels their sizes, which each then keeps within its own limits.
    pub fn restore(context: &Context, folder: &Path) -> Self {
        let layout = Layout::read(folder);
        for (panel, size) in &layout.panels {
            let outer_rect = Rect::from_min_size(Pos2::ZERO, Vec2::from(*size).clamp(Vec2::ZERO, MAX_SIZE));
            context.data_mut(|data| data.insert_persisted(Id::new(panel), PanelState { outer_rect }));
        }
        Self { layout, file: folder.join(FILE), due: None, writer: None }
    }

    fn update(&mut self, context: &Context, layout: Layout) {
        let now = context.input(|input| input.time);
        if layout != self.layout {
            self.layout = layout;
            self.due = Some(now + SAVE_DELAY_SECONDS);
        }
        let Some(due) = self.due else { return };
        if now >= due && self.writer.as_ref().is_none_or(JoinHandle::is_finished) {
            self.write();
        } else {
            context.request_repaint_after_secs(SAVE_DELAY_SECONDS as f32);
        }
    }

    fn write(&mut self) {
        self.due = None;
        let Ok(json) = serde_json::to_vec_pretty(&self.layout) else { return };
        let file = self.file.clone();
        self.writer = std::thread::Builder::new().spawn(move || _ = write_atomically(&file, &json)).ok();
    }

    fn wait_for_writer(&mut self) {
        if let Some(writer) = self.writer.take() {
            _ = writer.join();
        }
    }
}

impl Drop for LayoutStore {
    fn drop(&mut self) {
        self.wait_for_writer();
        if self.due.is_some() {
            self.write();
            self.wait_for_writer();
        }
    }
}

impl App {
    pub(super) fn remember_layout(&mut self, context: &Context) {
        let mut layout = self.layout.layout.clone();
        layout.measure(context);
        layout.hides_palette = self.hides_palette;
        layout.hides_schema = self.preview.hides_schema();
        if let Some(path) = self.document.path() {
            layout.set_view(path, self.canvas.chosen_view());
        }
        self.layout.update(context, layout);
    }
}
