//! Verifies a server's certificate as libpq does.
//!
//! rustls follows the Web PKI, and so rejects the certificates that PostgreSQL's manual tells people to make: those of
//! X.509 version 1, self-signed ones, and those with their host only in the common name. What rustls rejects is
//! therefore checked again by the rules here, which reject any constraint that they do not check.

use std::net::IpAddr;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::{rfc4519, rfc5280};
use x509_cert::der::{Decode, Encode, EncodeValue};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints, SubjectAltName};
use x509_cert::spki::AlgorithmIdentifierOwned;
use x509_cert::{Certificate, Version};

const MAX_INTERMEDIATES: usize = 8;

type TlsResult<T> = Result<T, rustls::Error>;

/// The certificate verifier for every trust setting but the system's authorities.
#[derive(Debug)]
pub struct CertificateVerifier {
    /// The trusted root certificates. Without any, the connection is encrypted but the server is not authenticated.
    pub roots: Option<Vec<CertificateDer<'static>>>,
    pub checks_name: bool,
    pub algorithms: WebPkiSupportedAlgorithms,
}

fn rejection(reason: impl std::fmt::Display) -> rustls::Error {
    rustls::Error::General(format!("the server's certificate {reason}"))
}

fn parse(certificate: &CertificateDer) -> TlsResult<Certificate> {
    Certificate::from_der(certificate).map_err(|_| rejection("cannot be read"))
}

fn extension<'a, T: Decode<'a> + AssociatedOid>(certificate: &'a Certificate) -> TlsResult<Option<T>> {
    let found =
        certificate.tbs_certificate.get::<T>().map_err(|_| rejection("has an extension that cannot be read"))?;
    Ok(found.map(|(_, extension)| extension))
}

fn is_algorithm(identifier: &AlgorithmIdentifierOwned, known: &[u8]) -> bool {
    let mut encoded = Vec::new();
    identifier.encode_value(&mut encoded).is_ok() && encoded == known
}

fn has_signed(
    signer: &Certificate,
    algorithm: &dyn SignatureVerificationAlgorithm,
    message: &[u8],
    signature: &[u8],
) -> bool {
    let key = &signer.tbs_certificate.subject_public_key_info;
    is_algorithm(&key.algorithm, &algorithm.public_key_alg_id())
        && algorithm.verify_signature(key.subject_public_key.raw_bytes(), message, signature).is_ok()
}

/// Checks what must hold for every certificate in a chain: its validity period, its purpose and its extensions.
fn check_usable(certificate: &Certificate, now: UnixTime) -> TlsResult<()> {
    let validity = &certificate.tbs_certificate.validity;
    let [start, end] = [validity.not_before, validity.not_after].map(|time| time.to_unix_duration().as_secs());
    if !(start..=end).contains(&now.as_secs()) {
        return Err(rejection(format!(
            "or its issuer is valid only from {} to {}",
            validity.not_before, validity.not_after
        )));
    }
    if extension::<ExtendedKeyUsage>(certificate)?.is_some_and(|usage| !usage.0.contains(&rfc5280::ID_KP_SERVER_AUTH)) {
        return Err(rejection("is not meant for a server"));
    }
    let checked = [BasicConstraints::OID, KeyUsage::OID, ExtendedKeyUsage::OID, SubjectAltName::OID];
    let mut extensions = certificate.tbs_certificate.extensions.iter().flatten();
    match extensions.find(|it| it.extn_id == NameConstraints::OID || it.critical && !checked.contains(&it.extn_id)) {
        Some(other) => Err(rejection(format!("cannot be verified under the extension {}", other.extn_id))),
        None => Ok(()),
    }
}

/// Returns whether a certificate may sign others. `below` is the number of intermediates between it and the leaf.
fn may_issue(issuer: &Certificate, is_root: bool, below: usize) -> bool {
    let is_authority = match extension::<BasicConstraints>(issuer) {
        Ok(Some(limits)) => limits.ca && limits.path_len_constraint.is_none_or(|max| below <= max.into()),
        // Version 1 has no extensions with which to say so.
        Ok(None) => is_root && issuer.tbs_certificate.version == Version::V1,
        Err(_) => false,
    };
    is_authority && extension::<KeyUsage>(issuer).is_ok_and(|usage| usage.is_none_or(|usage| usage.key_cert_sign()))
}

/// Returns whether a name in a certificate matches a host. A leading `*` stands for one label.
fn is_name_of(name: &str, host: &str) -> bool {
    let is_wildcard =
        |(domain, (_, rest)): (&str, (&str, &str))| !domain.is_empty() && domain.eq_ignore_ascii_case(rest);
    name.eq_ignore_ascii_case(host) || name.strip_prefix("*.").zip(host.split_once('.')).is_some_and(is_wildcard)
}

/// Checks that the certificate names the host. The common name counts only if no alternative name is of the host's kind
/// (DNS name or IP address).
fn check_name(certificate: &Certificate, host: &str) -> TlsResult<()> {
    let ip = host.parse::<IpAddr>().ok();
    let mut names = Vec::new();
    let mut has_host_kind = false;
    for alternative in extension::<SubjectAltName>(certificate)?.map_or(vec![], |names| names.0) {
        match alternative {
            GeneralName::DnsName(name) => {
                has_host_kind |= ip.is_none();
                names.push(name.to_string());
            }
            GeneralName::IpAddress(bytes) => {
                has_host_kind |= ip.is_some();
                names.extend(<[u8; 4]>::try_from(bytes.as_bytes()).map(|it| IpAddr::from(it).to_string()));
                names.extend(<[u8; 16]>::try_from(bytes.as_bytes()).map(|it| IpAddr::from(it).to_string()));
            }
            _ => {}
        }
    }
    let mut attributes = certificate.tbs_certificate.subject.0.iter().flat_map(|part| part.0.iter());
    if !has_host_kind && let Some(common) = attributes.find(|attribute| attribute.oid == rfc4519::CN) {
        names.push(String::from_utf8_lossy(common.value.value()).into_owned());
    }
    if names.iter().any(|name| is_name_of(name, host)) {
        return Ok(());
    }
    names.dedup();
    Err(rejection(format!("is for {names:?}, not for {host}. With sslmode=verify-ca the name is not checked")))
}

impl CertificateVerifier {
    fn has_issued(&self, issuer: &Certificate, certificate: &Certificate) -> bool {
        let Ok(signed) = certificate.tbs_certificate.to_der() else { return false };
        issuer.tbs_certificate.subject == certificate.tbs_certificate.issuer
            && self.algorithms.all.iter().any(|algorithm| {
                is_algorithm(&certificate.signature_algorithm, &algorithm.signature_alg_id())
                    && has_signed(issuer, *algorithm, &signed, certificate.signature.raw_bytes())
            })
    }

    /// Follows the issuers from the leaf until it reaches a root.
    fn check_chain(
        &self,
        leaf: &Certificate,
        intermediates: &[CertificateDer],
        roots: &[CertificateDer],
        now: UnixTime,
    ) -> TlsResult<()> {
        let roots: Vec<Certificate> = roots.iter().flat_map(parse).collect();
        let intermediates: Vec<Certificate> = intermediates.iter().flat_map(parse).collect();
        let mut current = leaf;
        for below in 0..=MAX_INTERMEDIATES + 1 {
            check_usable(current, now)?;
            if roots.contains(current) {
                return Ok(());
            }
            let is_issuer =
                |it: &&Certificate| may_issue(it, roots.contains(it), below) && self.has_issued(it, current);
            // An authority that was renewed may be listed twice, so a usable certificate is preferred.
            let issuers = roots.iter().chain(&intermediates).filter(is_issuer);
            let Some(issuer) = issuers.min_by_key(|it| check_usable(it, now).is_err()) else { break };
            current = issuer;
        }
        Err(rejection("is not from an authority in sslrootcert"))
    }
}

impl ServerCertVerifier for CertificateVerifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        intermediates: &[CertificateDer],
        host: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> TlsResult<ServerCertVerified> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().cloned());
        let web_pki = ParsedCertificate::try_from(leaf).and_then(|parsed| {
            verify_server_cert_signed_by_trust_anchor(&parsed, &store, intermediates, now, self.algorithms.all)?;
            if self.checks_name { verify_server_name(&parsed, host) } else { Ok(()) }
        });
        if web_pki.is_err() {
            let leaf = parse(leaf)?;
            self.check_chain(&leaf, intermediates, roots, now)?;
            if self.checks_name {
                check_name(&leaf, &host.to_str())?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> TlsResult<HandshakeSignatureValid> {
        if ParsedCertificate::try_from(certificate).is_ok() {
            return crypto::verify_tls12_signature(message, certificate, signed, &self.algorithms);
        }
        let signer = parse(certificate)?;
        let of_scheme = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let mut algorithms = of_scheme.flat_map(|(_, algorithms)| *algorithms);
        if algorithms.any(|algorithm| has_signed(&signer, *algorithm, message, signed.signature())) {
            Ok(HandshakeSignatureValid::assertion())
        } else {
            Err(CertificateError::BadSignature.into())
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> TlsResult<HandshakeSignatureValid> {
        if ParsedCertificate::try_from(certificate).is_ok() {
            return crypto::verify_tls13_signature(message, certificate, signed, &self.algorithms);
        }
        let key = parse(certificate)?.tbs_certificate.subject_public_key_info.to_der();
        let key = key.map_err(|_| rejection("cannot be read"))?;
        crypto::verify_tls13_signature_with_raw_key(message, &key.into(), signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
