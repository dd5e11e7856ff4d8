//! A component as it is written: a long-lived process, and how to reach it.

use schemars::JsonSchema;

use crate::config::action::{Action, TemplateTable};
use crate::config::file::Files;
use crate::config::scalar::{Many, SignalName};
use crate::config::unsupported::Unsupported;
use crate::source::{At, from_table};
use crate::template::argv::Argv;
use crate::template::{PatternTemplate, TextTemplate};

/// With neither `run` nor `adopt`, a part of the system that is already running.
#[derive(Clone, Debug, Default, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(crate) struct Component {
    /// The command that starts it. What it prints is its log.
    pub(crate) run: Option<Argv>,
    /// A pattern for the command line of a daemon that `run` or a set-up action leaves behind.
    pub(crate) adopt: Option<PatternTemplate>,
    /// More environment variables.
    #[schemars(default)]
    pub(crate) env: TemplateTable,
    /// Names for free TCP ports of which each instance gets its own.
    #[schemars(default)]
    pub(crate) ports: Vec<String>,
    /// Files to generate before it starts, and again when a step changes its variables.
    #[schemars(default)]
    pub(crate) files: Files,
    /// Components that must be ready before it starts.
    #[schemars(default)]
    pub(crate) depends_on: Vec<At<String>>,
    /// Actions that are tried until each in turn succeeds.
    #[schemars(default)]
    pub(crate) ready: Many<Action>,
    /// Log files that it writes itself. `*` stands for any characters.
    #[schemars(default)]
    pub(crate) logs: Vec<TextTemplate>,
    /// Where `http` actions go: `http://HOST:PORT`, `https://HOST:PORT` or `unix:PATH`.
    pub(crate) url: Option<TextTemplate>,
    /// Headers for every request.
    #[schemars(default)]
    pub(crate) headers: TemplateTable,
    /// The one certificate file to trust for `https`.
    pub(crate) ca: Option<TextTemplate>,
    /// The file of a client certificate to present for `https`.
    pub(crate) cert: Option<TextTemplate>,
    /// The file of its private key, unless that is in `cert` too.
    pub(crate) key: Option<TextTemplate>,
    /// A signal to try when the run ends, before it is killed.
    pub(crate) stop: Option<SignalName>,
    /// It exists only if this `{{ expression }}` is true.
    pub(crate) when: Option<TextTemplate>,
    /// A `run` action that prints its version. Groups of `ok` other than `version` become variables.
    pub(crate) version: Option<Action>,
    /// The versions in which it is not started. The layers that watch it are then not checked.
    #[schemars(default)]
    pub(crate) unsupported: Many<Unsupported>,
}

from_table! {
    Component {
        run, adopt, env, ports, files, depends_on, ready, logs, url, headers, ca, cert, key, stop,
        when, version, unsupported,
    }
}

impl Component {
    /// The paths of its logs and its certificates.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &TextTemplate> {
        self.logs.iter().chain(&self.ca).chain(&self.cert).chain(&self.key)
    }

    /// Whether it needs the variable `name` to start and get ready.
    pub(crate) fn reads(&self, name: &str) -> bool {
        let tables = self.env.values().chain(self.headers.values());
        let texts = tables.chain(self.paths()).chain(&self.url).map(|text| &**text);
        let command = self.run.iter().flat_map(Argv::templates).chain(self.adopt.as_deref());
        let ready = self.ready.iter().flat_map(Action::templates);
        let cases = self.unsupported.iter().flat_map(Unsupported::templates);
        texts.chain(command).chain(ready).chain(cases).any(|template| template.uses(&[name]))
            || self.files.values().any(|file| file.reads(name))
    }
}
