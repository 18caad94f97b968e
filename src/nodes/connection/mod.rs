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
use crate::connect::{Connection, Service, encoded};
use crate::diagnostics::{Error, Result};
use crate::disk::paths::real_path;
use crate::expr::syntax::parser;
use crate::expr::{Parameters, Scope};
use crate::flow::{Flow, Node};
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

/// Replaces each `{$name}` with what `value` gives for the text so far and the name.
pub fn filled(mut rest: &str, mut value: impl FnMut(&str, &str) -> Result<String>) -> Result<String> {
    let mut text = String::new();
    while let Some((before, after)) = rest.split_once("{$") {
        let (name, after) = after.split_once('}').ok_or_else(|| Error::invalid("{$ is never closed with }"))?;
        text.push_str(before);
        text += &value(&text, name)?;
        rest = after;
    }
    Ok(text + rest)
}

/// A value as part of an address. It cannot end the part that it is in, unless it starts the address.
fn in_address(so_far: &str, value: String) -> Result<String> {
    let is_host = |value: &str| value.chars().all(|sign| sign.is_alphanumeric() || ".:-".contains(sign));
    match Service::of(so_far).ok().flatten().filter(|_| so_far.contains("://")) {
        Some(Service::Http | Service::Postgres)
            if so_far.ends_with(['/', '@']) && so_far.matches('/').count() == 2 && is_host(&value) =>
        {
            Ok(value)
        }
        Some(Service::Http) if [".", ".."].contains(&value.as_str()) && !so_far.contains('?') => {
            Err(Error::invalid(format!("{value} would lead elsewhere")))
        }
        Some(Service::Http | Service::Postgres) => Ok(encoded(&value)),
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
        filled(written, value)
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
            .and_then(|written| filled(&from_home(written.to_owned()), |_, name| self.plain(name)))
            .map_err(|error| error.in_setting("path"))
    }

    /// The secrets that the node's settings name.
    pub fn secrets_named(&self) -> BTreeSet<&str> {
        self.flow.secrets_in(&serde_json::Value::Object(self.node.settings.clone()).to_string())
    }

    /// Whom the node contacts and with what, in words for the user to agree to. It reads no secret.
    pub fn contact(&self) -> Option<String> {
        let path = self.open_text(paths::written(self.node)).ok()?;
        let host_of = |address: &str| match url::Url::parse(address).ok().filter(|url| url.has_host()) {
            Some(url) => format!("{}://{}", url.scheme(), &url[url::Position::BeforeHost..url::Position::AfterPort]),
            None => secrets::masked(address),
        };
        let mut contact = match Service::of(&path).ok().flatten() {
            _ if paths::written(self.node)
                .strip_prefix("{$")
                .and_then(|it| it.split_once('}'))
                .is_some_and(|(name, _)| self.flow.is_secret(name)) =>
            {
                format!("The address in {}", secrets::masked(&path))
            }
            // Its query may name other hosts.
            Some(Service::Postgres) => secrets::masked(&path),
            Some(Service::Sqlite) | None => return None,
            Some(Service::Http) => host_of(&path),
            Some(_) if CREDENTIALS.text(self.node) == Some("none") => host_of(&path),
            Some(_) => format!("{}, with the {}'s credentials", host_of(&path), CREDENTIALS.text(self.node)?),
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
            filled(paths::written(self.node), |so_far, name| in_address(so_far, self.any(name)?))?
        } else {
            open.clone()
        };
        let Some(service) = Service::of(&address)? else { return Ok(None) };
        let mut connection = Connection {
            service,
            address: if service == Service::Sqlite {
                real_path(&self.folder.join(self.path("")?)).to_string_lossy().into()
            } else {
                address.trim().to_owned()
            },
            shown: secrets::masked(&open),
            timeout_seconds: TIMEOUT
                .integer(self.node)
                .map_or(USUAL_TIMEOUT, |seconds| seconds.clamp(1, 86_400) as u64),
            secrets: secrets::written_in(self.node),
            ..Connection::default()
        };
        // A secret that is a whole address has a password of its own.
        connection.secrets.extend(
            secrets::in_address(&connection.address)
                .into_iter()
                .map(|(span, _)| connection.address[span].to_owned())
                .collect::<Vec<_>>(),
        );
        for name in self.secrets_named().into_iter().filter(|_| contact.is_some()) {
            connection.secrets.push(self.secret(name)?);
        }
        match service {
            Service::Http => connection.api = self.api()?,
            Service::Postgres | Service::Sqlite => {
                (connection.table, connection.query) = (self.table(service)?, self.query()?)
            }
            Service::S3 | Service::Azure => connection.store = self.store()?,
        }
        if self.network_policy.allowed.is_none() {
            self.network_policy.hosts.check(&connection, &self.secrets_for_the_flows_host())?;
        }
        Ok(Some(connection))
    }

    pub(super) fn text(&self, setting: &Setting, escaped: impl Fn(String) -> String) -> Result<Option<String>> {
        let text = setting.text(self.node).map(|written| filled(written, |_, name| self.any(name).map(&escaped)));
        text.transpose().map_err(|error| setting.error(error))
    }
}
