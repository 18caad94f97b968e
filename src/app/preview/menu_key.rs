//! Opens a column's menu from the keyboard, with the focus on its first item.

use egui::{Context, Id, Popup, Response, Ui};

use crate::app::widgets;

/// How far a request has got. It is kept in egui's memory, since the grid is built anew in each frame.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// The menu should open, unless this pass is long over.
    Requested(u64),
    Opened,
}

fn stage(context: &Context) -> Option<Stage> {
    context.data(|data| data.get_temp(Id::NULL))
}

pub fn request(context: &Context) {
    let stage = Stage::Requested(context.cumulative_pass_nr());
    context.data_mut(|data| data.insert_temp(Id::NULL, stage));
}

/// Opens the menu of this button if a key has asked for that.
pub fn open_if_requested(button: &Response) {
    if matches!(stage(&button.ctx), Some(Stage::Requested(pass)) if button.ctx.cumulative_pass_nr() <= pass + 2) {
        Popup::open_id(&button.ctx, Popup::default_response_id(button));
        button.ctx.data_mut(|data| data.insert_temp(Id::NULL, Stage::Opened));
    }
}

/// Call this at the top of the menu.
pub fn focus_first_item(ui: &Ui) {
    if stage(ui.ctx()) == Some(Stage::Opened) && !ui.is_sizing_pass() {
        ui.data_mut(|data| data.remove::<Stage>(Id::NULL));
        widgets::focus_next(ui);
    }
}
