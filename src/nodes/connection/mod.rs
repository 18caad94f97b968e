//! Fills the parameters and secrets into a source's or a sink's settings, once the user has agreed to where it leads.

pub mod allowed_hosts;
pub mod api;
pub mod database;
pub mod secrets;
pub mod settings;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use arrow::array::AsArray;

use super::Setting;
use super::common::paths;
use crate::connect::{
    Connection, ConnectionInfo, Database, DatabaseConnection, HttpConnection, Location, StoreProvider, Uri, url_encoded,
};
use crate::diagnostics::{Error, Result};
use crate::disk::paths::real_path;
use crate::expr::syntax::parser;
use crate::expr::{Parameters, Scope};
use crate::flow::{Flow, Node, template};
use crate::nodes::common::read_settings::RECORDS;
use crate::value::{Fields, Type};
use allowed_hosts::AllowedHosts;
use settings::*;

const USUAL_TIMEOUT: u64 = 60;

/// What a flow may reach.
#[derive(Clone, Default, PartialEq)]
pub struct NetworkPolicy {
    /// What the window's user has agreed to, each as [`ConnectionResolver::contact`] words it. `None` where nobody is asked.
    pub allowed: Option<HashSet<String>>,
    /// Where nobody is asked, any host may be contacted, but only these are sent a secret.
    pub hosts: AllowedHosts,
    /// Values that were typed, which take the place of the environment's.
    pub secrets: HashMap<String, String>,
}

impl std::fmt::Debug for NetworkPolicy {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.allowed.fmt(out)
    }
}

#[derive(Clone, Copy)]
pub struct ConnectionResolver<'a> {
    pub flow: &'a Flow,
    pub node: &'a Node,
    pub folder: &'a Path,
    pub parameters: &'a Parameters,
    pub network_policy: &'a NetworkPolicy,
}

/// The names of a path in some data. Keys are full of signs, and here they need no braces.
pub fn names_of(written: &str) -> Vec<String> {
    parser::path(written).map_or_else(|_| written.split('.').map(str::to_owned).collect(), |path| path.names)
}

/// A table's schema and name. A parameter is always part of one name, whatever dots it holds.
pub fn table_names(written: &str) -> Vec<String> {
    if written.contains("{$") { written.split('.').map(str::to_owned).collect() } else { names_of(written) }
}

/// A value as part of an address. It cannot end the part that it is in, unless it starts the address.
fn in_address(so_far: &str, value: String) -> Result<String> {
    let is_host = |value: &str| value.chars().all(|sign| sign.is_alphanumeric() || ".:-".contains(sign));
    match Location::parse(so_far) {
        Location::Http(uri) | Location::Postgres(uri) if uri.ends_before_host() && is_host(&value) => Ok(value),
        Location::Http(_) if [".", ".."].contains(&value.as_str()) && !so_far.contains('?') => {
            Err(Error::invalid(format!("{value} would lead elsewhere")))
        }
        Location::Http(_) | Location::Postgres(_) => Ok(url_encoded(&value)),
        _ => Ok(value),
    }
}

impl ConnectionResolver<'_> {
    /// A parameter's value as text, and its type.
    pub(super) fn parameter(&self, name: &str) -> Result<(Option<String>, Type)> {
        let value = Scope::new(&Fields::default(), self.parameters).parameter(name)?;
        let text = value
            .clone()
            .widened(&Type::String)
            .evaluate()?
            .as_string_view()
            .iter()
            .flatten()
            .next()
            .map(str::to_owned);
        Ok((text, value.ty))
    }

    pub(super) fn plain(&self, name: &str) -> Result<String> {
        self.parameter(name)?.0.ok_or_else(|| Error::invalid(format!("the parameter \"{name}\" is null")))
    }

    fn secret(&self, name: &str) -> Result<String> {
        let value = self
            .network_policy
            .secrets
            .get(name)
            .cloned()
            .or_else(|| std::env::var(name).ok())
            .filter(|value| !value.is_empty());
        value.ok_or_else(|| {
            Error::unfinished(format!("the secret {name} has no value. Set the environment variable {name}"))
        })
    }

    pub(super) fn any(&self, name: &str) -> Result<String> {
        if self.flow.is_secret(name) { self.secret(name) } else { self.plain(name) }
    }

    /// A path or an address with its secrets still to be filled in.
    fn open_text(&self, written: &str) -> Result<String> {
        let value = |so_far: &str, name: &str| {
            if self.flow.is_secret(name) { Ok(format!("{{${name}}}")) } else { in_address(so_far, self.plain(name)?) }
        };
        template::fill(written, value)
    }

    /// The path of local files, with its parameters filled in and a leading `~` spelled out.
    pub fn path(&self, if_missing: &str) -> Result<String> {
        let written = Some(paths::written(self.node))
            .filter(|path| !path.is_empty())
            .ok_or_else(|| Error::unfinished(if_missing));
        let from_home = |path: String| {
            path.strip_prefix("~/")
                .zip(dirs::home_dir())
                .map_or(path.clone(), |(below, home)| format!("{}/{below}", home.display()))
        };
        written
            .and_then(|written| template::fill(&from_home(written.to_owned()), |_, name| self.plain(name)))
            .map_err(|error| error.in_setting("path"))
    }

    /// The secrets that the node's settings name.
    pub fn secrets_named(&self) -> BTreeSet<&str> {
        self.flow.secrets_in(&serde_json::Value::Object(self.node.settings.clone()).to_string())
    }

    /// Whom the node contacts and with what, in words for the user to agree to. It reads no secret.
    pub fn contact(&self) -> Option<String> {
        let path = self.open_text(paths::written(self.node)).ok()?;
        let host_of = |address: &str| Uri::parse(address).host_and_port().unwrap_or_else(|| secrets::masked(address));
        let mut contact = match Location::parse(&path) {
            _ if paths::written(self.node)
                .strip_prefix("{$")
                .and_then(|it| it.split_once('}'))
                .is_some_and(|(name, _)| self.flow.is_secret(name)) =>
            {
                format!("The address in {}", secrets::masked(&path))
            }
            // Its query may name other hosts.
            Location::Postgres(_) => secrets::masked(&path),
            Location::Sqlite(_) | Location::Local(_) | Location::Unsupported(_) => return None,
            Location::Http(_) => host_of(&path),
            _ if CREDENTIALS.text(self.node) == Some("none") => host_of(&path),
            _ => format!("{}, with the {}'s credentials", host_of(&path), CREDENTIALS.text(self.node)?),
        };
        contact.extend(
            ENDPOINT.text(self.node).map(|endpoint| format!(", at {}", self.open_text(endpoint).unwrap_or_default())),
        );
        let secrets = Vec::from_iter(self.secrets_named());
        contact.extend(
            (!secrets.is_empty()).then(|| {
                format!(", with the secret{} {}", if secrets.len() > 1 { "s" } else { "" }, secrets.join(", "))
            }),
        );
        Some(contact)
    }

    /// A secret that is the whole address names its own host, so the flow has no say in where it goes.
    fn secrets_for_the_flows_host(&self) -> Vec<&str> {
        let is_the_address = |name: &&str| paths::written(self.node) == format!("{{${name}}}");
        let has_own_host = ENDPOINT.text(self.node).is_none();
        self.secrets_named().into_iter().filter(|name| !(has_own_host && is_the_address(name))).collect()
    }

    /// `None` for ordinary files.
    pub fn connection(&self) -> Result<Option<Connection>> {
        self.connection_in_path().map_err(|error| error.in_setting("path"))
    }

    fn connection_in_path(&self) -> Result<Option<Connection>> {
        let open = self.open_text(paths::written(self.node))?;
        let contact = self.contact();
        if contact
            .as_ref()
            .zip(self.network_policy.allowed.as_ref())
            .is_some_and(|(contact, allowed)| !allowed.contains(contact))
        {
            return Err(Error::unfinished("this waits until you allow it to connect"));
        }
        let address = if contact.is_some() {
            template::fill(paths::written(self.node), |so_far, name| in_address(so_far, self.any(name)?))?
        } else {
            open.clone()
        };
        let info = |address: &str| {
            let mut secrets = secrets::written_in(self.node);
            secrets.extend(secrets::in_address(address).into_iter().map(|(span, _)| address[span].to_owned()));
            for name in self.secrets_named().into_iter().filter(|_| contact.is_some()) {
                secrets.push(self.secret(name)?);
            }
            let timeout_seconds =
                TIMEOUT.integer(self.node).map_or(USUAL_TIMEOUT, |seconds| seconds.clamp(1, 86_400) as u64);
            Ok::<_, Error>(ConnectionInfo {
                address: address.to_owned(),
                display_address: secrets::masked(&open),
                secrets,
                timeout_seconds,
            })
        };
        let database = |info, database| {
            Ok::<_, Error>(Connection::Database(DatabaseConnection {
                info,
                database,
                table: self.table(database)?,
                query: self.query()?,
                // With `records`, a row of the table may hold any number of records.
                limit: if RECORDS.text(self.node).is_none() { self.fetch_limit() } else { None },
            }))
        };
        let connection = match Location::parse(&address) {
            Location::Local(_) => return Ok(None),
            Location::Unsupported(_) => return Err(Location::unsupported_scheme()),
            Location::Sqlite(_) => {
                database(info(&real_path(&self.folder.join(self.path("")?)).to_string_lossy())?, Database::Sqlite)?
            }
            Location::Postgres(_) => database(info(address.trim())?, Database::Postgres)?,
            Location::Http(_) => Connection::Http(HttpConnection { info: info(address.trim())?, api: self.api()? }),
            Location::S3(_) => Connection::Store(self.store(info(address.trim())?, StoreProvider::S3)?),
            Location::Azure(_) => Connection::Store(self.store(info(address.trim())?, StoreProvider::Azure)?),
        };
        if self.network_policy.allowed.is_none() {
            self.network_policy.hosts.check(&connection, &self.secrets_for_the_flows_host())?;
        }
        Ok(Some(connection))
    }

    pub(super) fn text(&self, setting: &Setting, escaped: impl Fn(String) -> String) -> Result<Option<String>> {
        let text =
            setting.text(self.node).map(|written| template::fill(written, |_, name| self.any(name).map(&escaped)));
        text.transpose().map_err(|error| setting.error(error))
    }
}
