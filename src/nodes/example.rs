//! The worked example that each kind declares. The manual prints it, and a test runs it.

/// A node's settings, with the rows that go in and come out. Rows are JSON objects, one on each line.
pub struct KindExample {
    /// The rows of each input. For a source, it is the content of the file.
    pub inputs: &'static [&'static [&'static str]],
    /// The node's settings, as a JSON object.
    pub settings: &'static str,
    /// The kind and the settings of a second node, for an effect that the rows alone do not show. It reads the node's
    /// output, or the last input if the node has no output.
    pub followed_by: Option<&'static str>,
    /// The rows of each output. For a sink, it is the content of the file.
    pub outputs: &'static [&'static [&'static str]],
}
