//! Makes a run's id, token, key and certificate.

use std::path::Path;

use crate::action::command::write_file;
use crate::plan::Site;
use crate::verdict::event::RunError;

/// `bytes` random bytes, in hexadecimal.
pub(crate) fn random(bytes: usize) -> Result<String, RunError> {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random)
        .map_err(|error| RunError::new(format!("cannot get random bytes: {error}")))?;
    Ok(random.iter().map(|byte| format!("{byte:02x}")).collect())
}

/// Writes a self-signed certificate for loopback and its key, and returns the key's secret lines.
pub(super) fn write_certificate(site: &Site) -> Result<Vec<String>, RunError> {
    let cannot = |error: &dyn std::fmt::Display| {
        RunError::new(format!("cannot make a certificate: {error}"))
    };
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into(), "localhost".into()])
        .map_err(|error| cannot(&error))?;
    let key = made.signing_key.serialize_pem();
    for (path, text) in [(site.certificate(), &made.cert.pem()), (site.key(), &key)] {
        write_file(Path::new(&path), text).map_err(|error| cannot(&error))?;
    }
    Ok(key.lines().filter(|line| !line.starts_with("-----")).map(String::from).collect())
}
