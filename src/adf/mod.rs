//! Azure Data Factory's mapping data flows, in and out. Knows no window, and runs nothing.

mod arguments;
mod binding;
mod datasets;
mod export;
mod import;
mod mapping;
mod parameters;
mod resource;
mod script;
mod spelling;
mod steps;

pub use binding::bind;
pub use export::{Export, export};
pub use import::{Import, import};
pub use resource::flow_names;
