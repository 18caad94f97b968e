//! Whether a connection to PostgreSQL is encrypted, and whose certificate it takes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, SupportedProtocolVersion};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::address::{Address, Server, invalid};
use super::certificates::Verifier;
use crate::connect::network::cryptography;
use crate::diagnostics::{Error, Result};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

const MODES: [(&str, Mode); 6] = [
    ("disable", Mode::Disable),
    ("allow", Mode::Allow),
    ("prefer", Mode::Prefer),
    ("require", Mode::Require),
    ("verify-ca", Mode::VerifyCa),
    ("verify-full", Mode::VerifyFull),
];

/// Whose signature a server's certificate needs.
#[derive(PartialEq)]
enum Trust {
    Anyone,
    System,
    File(PathBuf),
}

pub struct Tls {
    /// In the order in which they are tried.
    pub attempts: &'static [SslMode],
    pub is_direct: bool,
    pub connector: MakeRustlsConnect,
    hint: &'static str,
}

impl Tls {
    pub fn of(address: &Address, server: &Server) -> Result<Self> {
        let (mode, trust) = mode_and_trust(address, server)?;
        let is_direct = address.choice("sslnegotiation", &[("postgres", false), ("direct", true)])? == Some(true);
        if is_direct && mode < Mode::Require && !server.is_socket() {
            return Err(invalid("sslnegotiation=direct needs an sslmode of require or stronger"));
        }
        let attempts: &[SslMode] = match mode {
            Mode::Disable => &[SslMode::Disable],
            Mode::Allow => &[SslMode::Disable, SslMode::Prefer],
            Mode::Prefer => &[SslMode::Prefer, SslMode::Disable],
            _ => &[SslMode::Require],
        };
        let hint = match (&trust, address.option("sslmode")) {
            (Trust::System, None) => ". Name the server's authority with ?sslrootcert=FILE, or choose an sslmode",
            (Trust::System, Some(_)) => ". The server needs TLS, and a private authority needs sslrootcert=FILE",
            _ => "",
        };
        let connector = MakeRustlsConnect::new(client_config(address, mode, &trust)?);
        Ok(Self { attempts, is_direct, connector, hint })
    }

    /// Why connecting failed, and what may settle it.
    pub fn explained(&self, reason: &str) -> String {
        let is_about_tls = reason.contains("certificate") || reason.contains("TLS");
        format!("{}{}", reason.trim_start_matches("unexpected error: "), if is_about_tls { self.hint } else { "" })
    }
}

/// A file in the folder where libpq looks for it.
fn usual_file(name: &str) -> Option<PathBuf> {
    let folder =
        if cfg!(windows) { dirs::config_dir()?.join("postgresql") } else { dirs::home_dir()?.join(".postgresql") };
    Some(folder.join(name)).filter(|file| file.exists())
}

fn mode_and_trust(address: &Address, server: &Server) -> Result<(Mode, Trust)> {
    let (written, roots) = (address.choice("sslmode", &MODES)?, address.option("sslrootcert"));
    // libpq's default is `prefer` everywhere, which gives the password to anyone on the way.
    let mode = match written {
        _ if server.is_socket() => Mode::Disable,
        Some(mode) => mode,
        None if server.is_on_this_machine() && roots.is_none() => Mode::Prefer,
        None => Mode::VerifyFull,
    };
    let trust = match roots {
        _ if mode == Mode::Disable => Trust::Anyone,
        // A public authority gives anyone a certificate, so only the name in it proves anything.
        Some("system") if mode < Mode::VerifyFull => {
            return Err(invalid("sslrootcert=system needs sslmode=verify-full"));
        }
        Some("system") => Trust::System,
        Some(file) => Trust::File(file.into()),
        None => match written.and_then(|_| usual_file("root.crt")) {
            Some(file) => Trust::File(file),
            None if mode >= Mode::VerifyCa => Trust::System,
            None => Trust::Anyone,
        },
    };
    if let (Trust::File(_), Some(list)) = (&trust, usual_file("root.crl")) {
        return Err(Error::file("check certificates against", &list, "revocation lists are not supported"));
    }
    Ok((mode, trust))
}

fn versions(address: &Address) -> Result<Vec<&'static SupportedProtocolVersion>> {
    let minors = [("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)];
    let lowest = address.choice("ssl_min_protocol_version", &minors)?.unwrap_or(2);
    let highest = address.choice("ssl_max_protocol_version", &minors)?.unwrap_or(3);
    let allowed = [(3, &TLS13), (2, &TLS12)].into_iter().filter(|(minor, _)| (lowest..=highest).contains(minor));
    let versions: Vec<_> = allowed.map(|(_, version)| version).collect();
    if versions.is_empty() {
        Err(invalid("its protocol versions allow neither TLSv1.2 nor TLSv1.3"))
    } else {
        Ok(versions)
    }
}

fn client_config(address: &Address, mode: Mode, trust: &Trust) -> Result<ClientConfig> {
    let provider = Arc::new(cryptography());
    let unusable = |error: rustls::Error| Error::data(format!("cannot set up TLS: {error}"));
    let builder = ClientConfig::builder_with_provider(provider.clone());
    let builder = builder.with_protocol_versions(&versions(address)?).map_err(unusable)?;
    let verifier = |roots| {
        let algorithms = provider.signature_verification_algorithms;
        Arc::new(Verifier { roots, checks_name: mode == Mode::VerifyFull, algorithms })
    };
    let builder = match trust {
        Trust::System => builder.with_platform_verifier().map_err(unusable)?,
        Trust::Anyone => builder.dangerous().with_custom_certificate_verifier(verifier(None)),
        Trust::File(file) => builder.dangerous().with_custom_certificate_verifier(verifier(Some(certificates(file)?))),
    };
    let mut config = match address.option("sslcert").filter(|_| mode != Mode::Disable) {
        Some(file) => builder.with_client_cert_resolver(Arc::new(identity(file.as_ref(), address, &provider)?)),
        None => builder.with_no_client_auth(),
    };
    config.enable_sni = address.choice("sslsni", &[("0", false), ("1", true)])?.unwrap_or(true);
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(config)
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let bytes = std::fs::read(file).map_err(|error| Error::file("read", file, error))?;
    match CertificateDer::pem_slice_iter(&bytes).collect::<Result<Vec<_>, _>>() {
        Ok(found) if !found.is_empty() => Ok(found),
        _ => Err(Error::file("read", file, "it holds no certificate in PEM form")),
    }
}

/// The client's own certificate. The library's usual way to set it would refuse one of X.509 version 1.
fn identity(certificate: &Path, address: &Address, provider: &CryptoProvider) -> Result<SingleCertAndKey> {
    let file = address.option("sslkey").map(PathBuf::from).or_else(|| usual_file("postgresql.key"));
    let file = file.ok_or_else(|| invalid("sslcert needs sslkey"))?;
    let bytes = std::fs::read(&file).map_err(|error| Error::file("read", &file, error))?;
    let key = PrivateKeyDer::from_pem_slice(&bytes).ok().or_else(|| PrivateKeyDer::try_from(bytes).ok());
    let key = key.and_then(|key| provider.key_provider.load_private_key(key).ok());
    let key = key.ok_or_else(|| Error::file("read", &file, "it holds no usable private key, or an encrypted one"))?;
    Ok(CertifiedKey::new(certificates(certificate)?, key).into())
}
