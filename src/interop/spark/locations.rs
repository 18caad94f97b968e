//! Where a source or a sink is, as code that fills in the parameters and reads the secrets when the script runs.

use super::python::text;
use super::refuse;
use crate::compile::Job;
use crate::connect::{Connection, DatabaseConnection, Location, Query, Uri, qualified};
use crate::diagnostics::{Error, Result};
use crate::flow::Node;
use crate::nodes::common::paths;
use crate::nodes::connection::{secrets, settings};

pub struct Place<'a> {
    job: &'a Job,
    node: &'a Node,
    written: &'a str,
}

impl<'a> Place<'a> {
    pub fn of(job: &'a Job, name: &str) -> Self {
        let node = job.flow.node(name).expect("the plan is of this flow");
        Self { job, node, written: paths::written(node) }
    }

    /// `part` wraps a parameter that does not start the text.
    fn code(&self, written: &str, part: fn(String) -> String) -> String {
        let mut pieces = written.split("{$");
        let mut parts = vec![text(pieces.next().unwrap_or_default())];
        for (name, after) in pieces.filter_map(|piece| piece.split_once('}')) {
            let is_secret = self.job.flow.is_secret(name);
            let value = format!("{}[{}]", if is_secret { "os.environ" } else { "parameters" }, text(name));
            parts.extend([if parts == ["\"\""] { value } else { part(value) }, text(after)]);
        }
        parts.retain(|part| part != "\"\"");
        parts.join(" + ")
    }

    pub fn file(&self) -> String {
        let from_home = self
            .written
            .strip_prefix("~/")
            .zip(dirs::home_dir())
            .map(|(below, home)| home.join(below).display().to_string());
        self.code(from_home.as_deref().unwrap_or(self.written), |value| value)
    }

    /// Hadoop's own settings give the endpoint and the credentials.
    pub fn object(&self, connection: &Connection) -> Result<String> {
        match (connection, Location::parse(self.written)) {
            (Connection::Http(_), _) => refuse("read an API"),
            (Connection::Database(_), _) => refuse("reach an SQLite file"),
            (Connection::Store(store), _) if store.endpoint.is_some() => {
                refuse("take an endpoint from a flow. Name it in Hadoop's settings")
            }
            (_, Location::S3(uri)) => Ok(Place { written: &format!("s3a://{}", uri.after_scheme()), ..*self }.file()),
            (_, Location::Azure(uri)) if uri.account_host().is_some() => {
                Ok(Place { written: &format!("abfss://{}", uri.after_scheme()), ..*self }.file())
            }
            _ => refuse("reach this unless it is written like abfss://container@account.dfs.core.windows.net/path"),
        }
    }

    pub fn database(&self, connection: &DatabaseConnection) -> Result<String> {
        // The JDBC driver passes over the other options of libpq, and so could reach another server or database.
        const KNOWN: [&str; 7] =
            ["user", "password", "options", "sslmode", "sslrootcert", "application_name", "connect_timeout"];
        let query = Uri::parse(&connection.info.address).query_after_login();
        let mut names = query.split('&').filter_map(|pair| pair.split_once('=')).map(|(name, _)| name);
        if let Some(name) = names.find(|name| !KNOWN.contains(name)) {
            return refuse(format!("take the option {name} in an address"));
        } else if query.contains("sslrootcert=") && query.contains("sslmode=") && !query.contains("sslmode=verify") {
            return refuse("verify a certificate unless sslmode is verify-ca or verify-full");
        }
        if !secrets::literal_values(self.node).is_empty() {
            return Err(Error::invalid("the password would be in the script. Move it into a secret parameter")
                .in_setting("path"));
        }
        Ok(self.code(self.written, |value| format!("urllib.parse.quote({value}, safe=\"\")")))
    }

    fn has_no_parameter(&self) -> Result<()> {
        match [settings::DatabaseConfig::TABLE, settings::DatabaseConfig::QUERY]
            .iter()
            .any(|setting| setting.text(self.node).is_some_and(|it| it.contains("{$")))
        {
            true => refuse("bind a parameter in a table's name or a query"),
            false => Ok(()),
        }
    }

    pub fn query(&self, connection: &DatabaseConnection) -> Result<String> {
        self.has_no_parameter().and(Query::of(connection)).map(|query| text(&query.text))
    }

    pub fn table(&self, connection: &DatabaseConnection) -> Result<String> {
        self.has_no_parameter().map(|()| text(&qualified(&connection.table)))
    }
}
