//! The pagination settings of an API source.

/// The way in which the next page is requested.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Paging {
    /// Only the first page is read, whatever it says about others.
    None,
    /// The next page's address is at this path in the response. Without a path, it is detected.
    Links(Option<Vec<String>>),
    /// Each response has a cursor that is sent back. Without a source, its location is detected in the first page.
    Cursor {
        source: Option<CursorSource>,
        /// The name under which the cursor is sent. With an `address` it may be empty, and the cursor then keeps the
        /// name that it has in the response.
        parameter: String,
        /// The address to which the cursor is sent alone, instead of being added to the first request.
        address: Option<String>,
    },
    Pages {
        parameter: String,
    },
    Offsets {
        parameter: String,
    },
}

/// The location of the cursor in a response: a path in the body, or a header.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum CursorSource {
    Body(Vec<String>),
    Header(String),
}

impl Default for Paging {
    fn default() -> Self {
        Self::Links(None)
    }
}

impl Paging {
    /// Returns the name of the paging parameter. It is empty if each page has its own address.
    pub(super) fn parameter(&self) -> &str {
        match self {
            Self::None | Self::Links(_) => "",
            Self::Cursor { parameter, .. } | Self::Pages { parameter } | Self::Offsets { parameter } => parameter,
        }
    }

    pub(super) fn is_numbered(&self) -> bool {
        matches!(self, Self::Pages { .. } | Self::Offsets { .. })
    }
}

impl CursorSource {
    /// Returns the header's name, or the last name in the path.
    pub(super) fn key(&self) -> String {
        match self {
            Self::Body(path) => path.last().cloned().unwrap_or_default(),
            Self::Header(name) => name.clone(),
        }
    }
}
