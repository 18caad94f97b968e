//! Opens the window, or says why it cannot be opened and what to do instead.

use std::path::PathBuf;

use super::{App, Setup};
use crate::diagnostics::{Error, Result};
use crate::engine::{Engine, Options};
use crate::flow::Flow;
use crate::gallery::Example;

const INSTEAD: &str =
    "Flows also work without the window: flowmill run FLOW, flowmill preview FLOW NODE, flowmill preview DATAFILE";

pub fn launch(file: Option<PathBuf>, example: Option<&'static Example>) -> Result<()> {
    if let Some(path) = &file {
        path.metadata().map_err(|error| Error::file("read", path, error))?;
        crate::flow::is_flow_file(path).then(|| Flow::load(path)).transpose()?;
    }
    let is_set = |variable| std::env::var_os(variable).is_some_and(|value| !value.is_empty());
    if cfg!(all(unix, not(target_os = "macos")))
        && !["DISPLAY", "WAYLAND_DISPLAY", "WAYLAND_SOCKET"].into_iter().any(is_set)
    {
        return Err(Error::data(format!("there is no display to open the window on. {INSTEAD}")));
    }
    let home = std::env::current_dir().ok().or_else(dirs::home_dir).unwrap_or_default();
    let store = dirs::data_local_dir().unwrap_or_else(|| home.clone()).join("flowmill");
    let setup =
        Setup { engine: Engine::new(Options::interactive())?, home, store, has_system_dialogs: true, file, example };
    let viewport = egui::ViewportBuilder::default()
        .with_app_id("flowmill")
        .with_icon(eframe::icon_data::from_png_bytes(include_bytes!("../../assets/icon.png")).unwrap_or_default())
        .with_inner_size([1360.0, 860.0])
        .with_min_inner_size([900.0, 560.0]);
    let options = eframe::NativeOptions { viewport, ..Default::default() };
    let opened =
        eframe::run_native("Flowmill", options, Box::new(|creation| Ok(Box::new(App::new(&creation.egui_ctx, setup)))));
    opened.map_err(|error| Error::data(format!("the window could not be opened: {error}. {INSTEAD}")))
}
