//! What a flow can be exported to, for the window and the command line alike.

use super::{adf, spark};
use crate::compile::Job;
use crate::diagnostics::Error;
use crate::engine::{Control, Engine, ScanMode};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum ExportFormat {
    /// The JSON of an Azure Data Factory data flow
    Adf,
    /// Data flow script alone
    Script,
    /// A PySpark script
    Spark,
}

pub struct Exported {
    pub text: String,
    /// Where the other side will behave differently.
    pub warnings: Vec<String>,
}

impl ExportFormat {
    /// Reads the whole input, since the types that it writes out must hold for all of it.
    pub fn export(self, engine: &Engine, job: &Job, name: &str, control: &Control) -> Result<Exported, Vec<Error>> {
        let compiled = engine.check(job, ScanMode::Full, control).map_err(|error| vec![error])?;
        if self == Self::Spark {
            return Ok(Exported { text: spark::export(job, &compiled)?, warnings: vec![] });
        }
        let adf::Export { script, resource, warnings } = adf::export(&job.flow, &compiled, name)?;
        Ok(Exported { text: if self == Self::Adf { resource } else { script }, warnings })
    }
}
