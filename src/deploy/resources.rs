//! What a run needs before anything is generated or started.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::links::Links;
use super::ports::Port;
use super::{directory, keys};
use crate::plan::{Plan, Site};
use crate::secrets::Secrets;
use crate::template::scope::Scope;
use crate::verdict::event::RunError;

/// The run's ports, keys and scratch folder: all that its templates need.
pub(crate) struct RunResources {
    pub(crate) scope: Scope,
    pub(super) secrets: Secrets,
    /// For state that is of no use once the run has passed. It is removed unless it is kept.
    pub(crate) scratch: Option<TempDir>,
    pub(super) dir: PathBuf,
    pub(super) ports: Vec<Port>,
    pub(super) links: Links,
}

impl RunResources {
    pub(crate) fn prepare(plan: &Plan, dir: &Path, secrets: Secrets) -> Result<Self, RunError> {
        let cannot = |error| RunError::new(format!("cannot write in {}: {error}", dir.display()));
        fs::create_dir_all(dir.join(directory::LOGS)).map_err(cannot)?;
        let reads = |name| plan.target.reads(name) || plan.scenario.reads(name);
        let scratch =
            (reads("scratch") || reads("tls")).then(|| directory::private_folder("scratch-", dir));
        let scratch = scratch.transpose().map_err(cannot)?;
        let ports =
            plan.target.ports.iter().map(|_| Port::reserve()).collect::<Result<Vec<_>, _>>()?;
        let mut site = Site {
            dir: dir.to_string_lossy().into(),
            scratch: scratch.as_ref().map_or(dir, TempDir::path).to_string_lossy().into(),
            ports: plan
                .target
                .ports
                .iter()
                .cloned()
                .zip(ports.iter().map(|port| port.number))
                .collect(),
            links: Default::default(),
            token: keys::random(16)?,
        };
        let links = Links::start(plan, &mut site)?;
        if reads("tls") {
            secrets.add(&keys::write_certificate(&site)?);
        }
        secrets.add(std::slice::from_ref(&site.token));
        Ok(Self { scope: plan.scope_at(&site), secrets, scratch, dir: dir.into(), ports, links })
    }
}
