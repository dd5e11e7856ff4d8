//! The command line of `__sim`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::daemon::Setup;
use super::fault::{Faults, SimLayer};
use super::trace::Trace;

const USAGE: &str = "\
usage: __sim controller --port PORT --state DIR [--fault SPEC] [--config FILE]
       __sim scheduler --controller PORT [--sums on|off] [--fault SPEC] [--config FILE]
       __sim apiserver --controller PORT [--fault SPEC] [--config FILE]
       __sim client";

/// Which of the programs this process runs.
pub(super) enum SimRole {
    Controller { port: u16, state: PathBuf, setup: Setup },
    Subscriber { port: u16, trace: Trace, traces_sums: bool, setup: Setup },
    Client,
}

impl SimRole {
    pub(super) fn parse(args: &[String]) -> Result<Self, String> {
        let args: Vec<&str> = args.iter().map(String::as_str).collect();
        match args.as_slice() {
            ["controller", rest @ ..] => {
                let options = Options::parse(rest, &["--port", "--state"])?;
                Ok(Self::Controller {
                    port: options.port("--port")?,
                    state: options.required("--state")?.into(),
                    setup: options.setup(SimLayer::Controller)?,
                })
            }
            ["scheduler", rest @ ..] => {
                let options = Options::parse(rest, &["--controller", "--sums"])?;
                Self::subscriber(&options, SimLayer::Scheduler, Trace::Scheduler)
            }
            ["apiserver", rest @ ..] => {
                let options = Options::parse(rest, &["--controller"])?;
                Self::subscriber(&options, SimLayer::Apiserver, Trace::Apiserver)
            }
            ["client"] => Ok(Self::Client),
            _ => Err(USAGE.to_owned()),
        }
    }

    fn subscriber(options: &Options<'_>, layer: SimLayer, trace: Trace) -> Result<Self, String> {
        Ok(Self::Subscriber {
            port: options.port("--controller")?,
            trace,
            traces_sums: options.switch("--sums")?,
            setup: options.setup(layer)?,
        })
    }
}

struct Options<'a>(BTreeMap<&'a str, &'a str>);

impl<'a> Options<'a> {
    /// Reads `--name value` pairs: those of every daemon, and the role's `own`.
    fn parse(args: &[&'a str], own: &[&str]) -> Result<Self, String> {
        let known = |name: &str| own.contains(&name) || matches!(name, "--fault" | "--config");
        args.chunks(2)
            .map(|pair| match *pair {
                [name, value] if known(name) => Ok((name, value)),
                _ => Err(format!("bad option `{}`\n{USAGE}", pair.join(" "))),
            })
            .collect::<Result<_, _>>()
            .map(Self)
    }

    fn required(&self, name: &str) -> Result<&'a str, String> {
        let value = self.0.get(name).copied();
        value.ok_or_else(|| format!("{name} is missing\n{USAGE}"))
    }

    fn port(&self, name: &str) -> Result<u16, String> {
        let text = self.required(name)?;
        let port = text.parse().ok().filter(|&port| port != 0);
        port.ok_or_else(|| format!("{name} takes a port from 1 to 65535, not `{text}`"))
    }

    fn switch(&self, name: &str) -> Result<bool, String> {
        match self.0.get(name).copied() {
            Some("on") => Ok(true),
            Some("off") | None => Ok(false),
            Some(text) => Err(format!("{name} takes `on` or `off`, not `{text}`")),
        }
    }

    fn setup(&self, layer: SimLayer) -> Result<Setup, String> {
        Ok(Setup {
            layer,
            faults: Faults::parse(self.0.get("--fault").unwrap_or(&""), layer)?,
            config: self.0.get("--config").map(PathBuf::from),
        })
    }
}
