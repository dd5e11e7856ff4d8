//! Which servers a component's `ca` file lets a request go to, and the certificate that it presents.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};

/// The usual rules, but that a server may present one of the trusted certificates itself even
/// if that is a CA's, as those from `openssl req -x509` are.
#[derive(Debug)]
struct Verifier {
    usual: Arc<WebPkiServerVerifier>,
    trusted: Vec<CertificateDer<'static>>,
}

#[expect(deprecated, reason = "the other provider is slow to build, for no gain on loopback")]
pub(super) fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Trusts the certificates in the file at `path`, and no others. `own` are the files of a client
/// certificate and of its key.
pub(super) fn only(path: &Path, own: Option<&[PathBuf; 2]>) -> Result<ClientConfig, String> {
    let builder = || -> Result<_, Box<dyn Error>> {
        let trusted: Vec<_> = CertificateDer::pem_file_iter(path)?.collect::<Result<_, _>>()?;
        let mut roots = RootCertStore::empty();
        trusted.iter().try_for_each(|certificate| roots.add(certificate.clone()))?;
        let usual =
            WebPkiServerVerifier::builder_with_provider(roots.into(), provider().into()).build()?;
        let verifier = Arc::new(Verifier { usual, trusted });
        let builder = ClientConfig::builder_with_provider(provider().into())
            .with_safe_default_protocol_versions()?
            .dangerous();
        Ok(builder.with_custom_certificate_verifier(verifier))
    };
    let builder = builder().map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let Some(own @ [cert, key]) = own else {
        return Ok(builder.with_no_client_auth());
    };
    let config = || -> Result<_, Box<dyn Error>> {
        let chain = CertificateDer::pem_file_iter(cert)?.collect::<Result<_, _>>()?;
        Ok(builder.with_client_auth_cert(chain, PrivateKeyDer::from_pem_file(key)?)?)
    };
    config().map_err(|error| unusable(own, &*error))
}

/// A client certificate, for a server that the machine's certificates vouch for.
pub(super) fn identity(own: &[PathBuf; 2]) -> Result<reqwest::Identity, String> {
    let identity = || -> Result<_, Box<dyn Error>> {
        let texts = own.iter().map(std::fs::read).collect::<Result<Vec<_>, _>>()?;
        Ok(reqwest::Identity::from_pem(&texts.join(&b'\n'))?)
    };
    identity().map_err(|error| unusable(own, &*error))
}

fn unusable([cert, key]: &[PathBuf; 2], error: &dyn Error) -> String {
    format!(
        "cannot use the client certificate {} with the key {}: {error}",
        cert.display(),
        key.display()
    )
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self.usual.verify_server_cert(presented, chain, name, ocsp, now) {
            // webpki finds this fault after it has checked the dates, and before the name.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(fault)))
                if fault.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity)
                    && self.trusted.contains(presented) =>
            {
                verify_server_name(&ParsedCertificate::try_from(presented)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verified => verified,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        presented: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.verify_tls12_signature(message, presented, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        presented: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.verify_tls13_signature(message, presented, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}
