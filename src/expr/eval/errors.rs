//! Converts between our errors and DataFusion's. One of ours passes through DataFusion unchanged.

use datafusion::error::DataFusionError;

use crate::diagnostics::Error;

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        match error.find_root() {
            DataFusionError::External(inner) => {
                inner.downcast_ref::<Self>().cloned().unwrap_or_else(|| Self::new(inner.to_string()))
            }
            DataFusionError::ResourcesExhausted(_) => Self::out_of_memory(),
            DataFusionError::Internal(message) => Self::internal(message),
            io @ DataFusionError::IoError(_) => Self::io(io.strip_backtrace()),
            other => Self::new(other.strip_backtrace()),
        }
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}
