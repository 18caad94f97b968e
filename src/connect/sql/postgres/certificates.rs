//! Verifies a server's certificate as libpq does.
//!
//! rustls keeps to the rules of the web, and so refuses the certificates that PostgreSQL's manual has people make: those
//! of X.509 version 1, self-signed ones, and those with their host only in the common name. What rustls refuses is
//! therefore tried again by the rules here, which refuse any constraint that they do not check.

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

type Verdict<T> = Result<T, rustls::Error>;

#[derive(Debug)]
pub struct Verifier {
    /// Without any, the connection is encrypted whoever the server is.
    pub roots: Option<Vec<CertificateDer<'static>>>,
    pub checks_name: bool,
    pub algorithms: WebPkiSupportedAlgorithms,
}

fn refusal(reason: impl std::fmt::Display) -> rustls::Error {
    rustls::Error::General(format!("the server's certificate {reason}"))
}

fn parse(certificate: &CertificateDer) -> Verdict<Certificate> {
    Certificate::from_der(certificate).map_err(|_| refusal("cannot be read"))
}

fn extension<'a, T: Decode<'a> + AssociatedOid>(certificate: &'a Certificate) -> Verdict<Option<T>> {
    let found = certificate.tbs_certificate.get::<T>().map_err(|_| refusal("has an extension that cannot be read"))?;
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

/// What holds for every certificate of a chain.
fn check_usable(certificate: &Certificate, now: UnixTime) -> Verdict<()> {
    let validity = &certificate.tbs_certificate.validity;
    let [start, end] = [validity.not_before, validity.not_after].map(|time| time.to_unix_duration().as_secs());
    if !(start..=end).contains(&now.as_secs()) {
        return Err(refusal(format!(
            "or its issuer is valid only from {} to {}",
            validity.not_before, validity.not_after
        )));
    }
    if extension::<ExtendedKeyUsage>(certificate)?.is_some_and(|usage| !usage.0.contains(&rfc5280::ID_KP_SERVER_AUTH)) {
        return Err(refusal("is not meant for a server"));
    }
    let checked = [BasicConstraints::OID, KeyUsage::OID, ExtendedKeyUsage::OID, SubjectAltName::OID];
    let mut extensions = certificate.tbs_certificate.extensions.iter().flatten();
    match extensions.find(|it| it.extn_id == NameConstraints::OID || it.critical && !checked.contains(&it.extn_id)) {
        Some(other) => Err(refusal(format!("cannot be verified under the extension {}", other.extn_id))),
        None => Ok(()),
    }
}

/// `below` counts the authorities between this one and the server's certificate.
fn may_issue(issuer: &Certificate, is_root: bool, below: usize) -> bool {
    let is_authority = match extension::<BasicConstraints>(issuer) {
        Ok(Some(limits)) => limits.ca && limits.path_len_constraint.is_none_or(|most| below <= most.into()),
        // Version 1 has no way to say so.
        Ok(None) => is_root && issuer.tbs_certificate.version == Version::V1,
        Err(_) => false,
    };
    is_authority && extension::<KeyUsage>(issuer).is_ok_and(|usage| usage.is_none_or(|usage| usage.key_cert_sign()))
}

/// A `*` at the start stands for one label.
fn is_name_of(name: &str, host: &str) -> bool {
    let is_wildcard =
        |(domain, (_, rest)): (&str, (&str, &str))| !domain.is_empty() && domain.eq_ignore_ascii_case(rest);
    name.eq_ignore_ascii_case(host) || name.strip_prefix("*.").zip(host.split_once('.')).is_some_and(is_wildcard)
}

/// The common name counts only where no alternative name is of the host's kind.
fn check_name(certificate: &Certificate, host: &str) -> Verdict<()> {
    let ip = host.parse::<IpAddr>().ok();
    let (mut names, mut has_own_kind) = (Vec::new(), false);
    for alternative in extension::<SubjectAltName>(certificate)?.map_or(vec![], |names| names.0) {
        match alternative {
            GeneralName::DnsName(name) => {
                has_own_kind |= ip.is_none();
                names.push(name.to_string());
            }
            GeneralName::IpAddress(bytes) => {
                has_own_kind |= ip.is_some();
                names.extend(<[u8; 4]>::try_from(bytes.as_bytes()).map(|it| IpAddr::from(it).to_string()));
                names.extend(<[u8; 16]>::try_from(bytes.as_bytes()).map(|it| IpAddr::from(it).to_string()));
            }
            _ => {}
        }
    }
    let mut attributes = certificate.tbs_certificate.subject.0.iter().flat_map(|part| part.0.iter());
    if !has_own_kind && let Some(common) = attributes.find(|attribute| attribute.oid == rfc4519::CN) {
        names.push(String::from_utf8_lossy(common.value.value()).into_owned());
    }
    if names.iter().any(|name| is_name_of(name, host)) {
        return Ok(());
    }
    names.dedup();
    Err(refusal(format!("is for {names:?}, not for {host}. With sslmode=verify-ca the name is not checked")))
}

impl Verifier {
    fn has_issued(&self, issuer: &Certificate, certificate: &Certificate) -> bool {
        let Ok(signed) = certificate.tbs_certificate.to_der() else { return false };
        issuer.tbs_certificate.subject == certificate.tbs_certificate.issuer
            && self.algorithms.all.iter().any(|algorithm| {
                is_algorithm(&certificate.signature_algorithm, &algorithm.signature_alg_id())
                    && has_signed(issuer, *algorithm, &signed, certificate.signature.raw_bytes())
            })
    }

    fn check_chain(
        &self,
        own: &Certificate,
        sent: &[CertificateDer],
        roots: &[CertificateDer],
        now: UnixTime,
    ) -> Verdict<()> {
        let roots: Vec<Certificate> = roots.iter().flat_map(parse).collect();
        let sent: Vec<Certificate> = sent.iter().flat_map(parse).collect();
        let mut current = own;
        for below in 0..=MAX_INTERMEDIATES + 1 {
            check_usable(current, now)?;
            if roots.contains(current) {
                return Ok(());
            }
            let is_issuer =
                |it: &&Certificate| may_issue(it, roots.contains(it), below) && self.has_issued(it, current);
            // An authority that was renewed may be there twice.
            let issuers = roots.iter().chain(&sent).filter(is_issuer);
            let Some(issuer) = issuers.min_by_key(|it| check_usable(it, now).is_err()) else { break };
            current = issuer;
        }
        Err(refusal("is not from an authority in sslrootcert"))
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        sent: &[CertificateDer],
        host: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().cloned());
        let by_rules_of_the_web = ParsedCertificate::try_from(own).and_then(|parsed| {
            verify_server_cert_signed_by_trust_anchor(&parsed, &store, sent, now, self.algorithms.all)?;
            if self.checks_name { verify_server_name(&parsed, host) } else { Ok(()) }
        });
        if by_rules_of_the_web.is_err() {
            let own = parse(own)?;
            self.check_chain(&own, sent, roots, now)?;
            if self.checks_name {
                check_name(&own, &host.to_str())?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        if ParsedCertificate::try_from(certificate).is_ok() {
            return crypto::verify_tls12_signature(message, certificate, signed, &self.algorithms);
        }
        let signer = parse(certificate)?;
        let of_scheme = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let mut algorithms = of_scheme.flat_map(|(_, algorithms)| *algorithms);
        match algorithms.any(|algorithm| has_signed(&signer, *algorithm, message, signed.signature())) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        if ParsedCertificate::try_from(certificate).is_ok() {
            return crypto::verify_tls13_signature(message, certificate, signed, &self.algorithms);
        }
        let key = parse(certificate)?.tbs_certificate.subject_public_key_info.to_der();
        let key = key.map_err(|_| refusal("cannot be read"))?;
        crypto::verify_tls13_signature_with_raw_key(message, &key.into(), signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
