//! What a flow can be exported to, for the window and the command line alike.

use crate::adf;
use crate::engine::{Control, Engine, Job, Reach};
use crate::error::Error;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Target {
    /// The JSON of an Azure Data Factory data flow
    Adf,
    /// Data flow script alone
    Script,
}

pub struct Exported {
    pub text: String,
    /// Where the other side will behave differently.
    pub remarks: Vec<String>,
}

impl Target {
    /// Reads the whole input, since the types that it writes out must hold for all of it.
    pub fn export(self, engine: &Engine, job: &Job, name: &str, control: &Control) -> Result<Exported, Vec<Error>> {
        let checked = engine.check(job, Reach::Whole, control).map_err(|error| vec![error])?;
        let adf::Export { script, resource, remarks } = adf::export(&job.flow, &checked, name)?;
        Ok(Exported { text: if self == Self::Adf { resource } else { script }, remarks })
    }
}
