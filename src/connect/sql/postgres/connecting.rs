//! Tries an address's servers in turn, with each option meaning what it means to libpq.

use std::time::Duration;

use tokio::task::JoinHandle;
use tokio_postgres::config::{ChannelBinding, LoadBalanceHosts, SslMode, SslNegotiation};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Config, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::address::{Address, Server, invalid};
use super::tls::Tls;
use crate::connect::network::RUNTIME;
use crate::diagnostics::{Error, Result, messages};

const CARRIED_OUT: [&str; 25] = [
    "user",
    "password",
    "dbname",
    "options",
    "application_name",
    "fallback_application_name",
    "connect_timeout",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_count",
    "tcp_user_timeout",
    "target_session_attrs",
    "load_balance_hosts",
    "channel_binding",
    "gssencmode",
    "sslmode",
    "sslnegotiation",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "sslsni",
    "ssl_min_protocol_version",
    "ssl_max_protocol_version",
    // This is the client library's own name for `keepalives_count`.
    "keepalives_retries",
];
/// Text always travels as UTF-8, nothing is compressed, and there is no Kerberos.
const WITHOUT_EFFECT: [&str; 5] = ["client_encoding", "sslcompression", "krbsrvname", "gsslib", "gssdelegation"];
/// To pass over one of these would skip a check, or log in as someone else.
const UNSUPPORTED: [&str; 9] = [
    "passfile",
    "service",
    "replication",
    "require_auth",
    "requirepeer",
    "sslcertmode",
    "sslcrl",
    "sslcrldir",
    "sslpassword",
];

pub struct Connected {
    pub client: Client,
    pub socket: JoinHandle<()>,
    pub tls: MakeRustlsConnect,
}

/// Which kind of server `target_session_attrs` asks for.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
}

enum Failure {
    /// The next server is tried.
    Unavailable(String),
    /// As with a wrong password, which no other server is sent.
    Refused(String),
}

pub async fn connect(address: &str, patience: Duration) -> Result<Connected> {
    let address = Address::parse(address)?;
    let config = configure(&address)?;
    let patience = positive(&address, "connect_timeout")?.map_or(patience, Duration::from_secs);
    let mut servers = address.servers.clone();
    if config.get_load_balance_hosts() == LoadBalanceHosts::Random {
        fastrand::shuffle(&mut servers);
    }
    let mut failures = Vec::new();
    for role in roles(&address)? {
        for server in &servers {
            let tls = Tls::of(&address, server)?;
            let attempt = tokio::time::timeout(patience, attempt(config.clone(), server, tls, *role)).await;
            match attempt.unwrap_or(Err(Failure::Unavailable("the server did not answer in time".into()))) {
                Ok(connected) => return Ok(connected),
                Err(Failure::Refused(reason)) => return Err(Error::data(reason)),
                Err(Failure::Unavailable(reason)) if servers.len() == 1 => failures = vec![reason],
                Err(Failure::Unavailable(reason)) => {
                    failures.push(format!("{}:{}: {reason}", server.host, server.port))
                }
            }
        }
    }
    Err(Error::data(failures.join("; ")))
}

/// The roles to look for, one after another.
fn roles(address: &Address) -> Result<&'static [Role]> {
    let choices: [(_, &[Role]); 6] = [
        ("any", &[Role::Any]),
        ("read-write", &[Role::ReadWrite]),
        ("read-only", &[Role::ReadOnly]),
        ("primary", &[Role::Primary]),
        ("standby", &[Role::Standby]),
        ("prefer-standby", &[Role::Standby, Role::Any]),
    ];
    Ok(address.choice("target_session_attrs", &choices)?.unwrap_or(&[Role::Any]))
}

/// To libpq, 0 and less mean that an option is not set.
fn positive(address: &Address, name: &str) -> Result<Option<u64>> {
    let Some(written) = address.option(name) else { return Ok(None) };
    let number: i32 = written.trim().parse().map_err(|_| invalid(format!("{name} is not a whole number")))?;
    Ok(u64::try_from(number).ok().filter(|number| *number > 0))
}

/// What holds for every server.
fn configure(address: &Address) -> Result<Config> {
    if let Some(name) = UNSUPPORTED.into_iter().find(|name| address.option(name).is_some()) {
        return Err(Error::invalid(format!("the option {name} is not supported. Take it out of the address")));
    }
    let known = || CARRIED_OUT.into_iter().chain(WITHOUT_EFFECT);
    if let Some(name) = address.options.keys().find(|name| !known().any(|it| it == *name)) {
        return Err(Error::invalid(format!("Flowmill has {}", messages::unknown("address option", name, known()))));
    }
    address.choice("gssencmode", &[("disable", ()), ("prefer", ())])?;

    let mut config = Config::new();
    let name = address.option("application_name").or(address.option("fallback_application_name"));
    config.application_name(name.unwrap_or("Flowmill"));
    for (name, value) in &address.options {
        match name.as_str() {
            "user" => config.user(value),
            "password" => config.password(value),
            "dbname" => config.dbname(value),
            "options" => config.options(value),
            "keepalives" => config.keepalives(positive(address, name)?.is_some()),
            "keepalives_idle" if let Some(seconds) = positive(address, name)? => {
                config.keepalives_idle(Duration::from_secs(seconds))
            }
            "keepalives_interval" if let Some(seconds) = positive(address, name)? => {
                config.keepalives_interval(Duration::from_secs(seconds))
            }
            "keepalives_count" | "keepalives_retries" if let Some(count) = positive(address, name)? => {
                config.keepalives_retries(count as u32)
            }
            "tcp_user_timeout" if let Some(milliseconds) = positive(address, name)? => {
                config.tcp_user_timeout(Duration::from_millis(milliseconds))
            }
            _ => continue,
        };
    }
    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    config.channel_binding(address.choice("channel_binding", &bindings)?.unwrap_or(ChannelBinding::Prefer));
    let orders = [("disable", LoadBalanceHosts::Disable), ("random", LoadBalanceHosts::Random)];
    config.load_balance_hosts(address.choice("load_balance_hosts", &orders)?.unwrap_or(LoadBalanceHosts::Disable));
    Ok(config)
}

async fn attempt(mut config: Config, server: &Server, tls: Tls, role: Role) -> Result<Connected, Failure> {
    config.port(server.port);
    match server.ip {
        // The library would take the folder of a socket for no name at all.
        Some(ip) if server.host.starts_with('/') => config.hostaddr(ip).host(ip.to_string()),
        Some(ip) => config.hostaddr(ip).host(&server.host),
        None => config.host(&server.host),
    };
    let (mut reasons, mut is_refused) = (Vec::new(), false);
    for mode in tls.attempts {
        let is_direct = tls.is_direct && *mode != SslMode::Disable;
        config.ssl_mode(*mode).ssl_negotiation(if is_direct {
            SslNegotiation::Direct
        } else {
            SslNegotiation::Postgres
        });
        let error = match config.connect(tls.connector.clone()).await {
            Ok((client, socket)) => {
                let connected =
                    Connected { client, socket: RUNTIME.spawn(async { _ = socket.await }), tls: tls.connector };
                return check_role(&connected.client, role).await.map(|()| connected).map_err(Failure::Unavailable);
            }
            Err(error) => error,
        };
        let code = error.code().cloned();
        is_refused |= code.as_ref().is_some_and(|code| *code != SqlState::CANNOT_CONNECT_NOW);
        reasons.push(tls.explained(&Error::from(error).text()));
        // Of the server's own refusals, only that of pg_hba.conf depends on encryption.
        if code.is_some_and(|code| code != SqlState::INVALID_AUTHORIZATION_SPECIFICATION) {
            break;
        }
    }
    reasons.dedup();
    Err(if is_refused { Failure::Refused(reasons.join("; ")) } else { Failure::Unavailable(reasons.join("; ")) })
}

async fn check_role(client: &Client, role: Role) -> Result<(), String> {
    let (test, otherwise) = match role {
        Role::Any => return Ok(()),
        Role::ReadWrite => ("current_setting('transaction_read_only') = 'off'", "it is read-only"),
        Role::ReadOnly => ("current_setting('transaction_read_only') = 'on'", "it is not read-only"),
        Role::Primary => ("NOT pg_catalog.pg_is_in_recovery()", "it is a standby"),
        Role::Standby => ("pg_catalog.pg_is_in_recovery()", "it is not a standby"),
    };
    let answer =
        client.simple_query(&format!("SELECT {test}")).await.map_err(|error| Error::from(error).to_string())?;
    let is_true =
        |message: &SimpleQueryMessage| matches!(message, SimpleQueryMessage::Row(row) if row.get(0) == Some("t"));
    if answer.iter().any(is_true) { Ok(()) } else { Err(format!("{otherwise}, against target_session_attrs")) }
}
