//! `target.toml`: how to start a system, act as its worker, and watch its layers.

use indexmap::{IndexMap, IndexSet};
use schemars::{JsonSchema, Schema};
use serde_json::json;

use crate::config::action::{Action, TemplateTable};
use crate::config::component::Component;
use crate::config::extract::Chain;
use crate::config::file::{File, Files};
use crate::config::hunt::HuntSettings;
use crate::config::import::Import;
use crate::config::layer::{Layer, Observer, TimeFlags};
use crate::config::link::Link;
use crate::config::scalar::{Exact, Many, units};
use crate::config::tolerance::ToleranceKeys;
use crate::config::worker::{WORKER, Worker};
use crate::source::{
    At, Folder, FromNode, InputError, Node, Place, from_table, inline_schema, write_toml,
};
use crate::template::argv::Argv;
use crate::template::tree::Tree;
use crate::template::{self, LazyRegex, TextTemplate};
use crate::verdict::compare::{Comparison, Tolerance};
use crate::verdict::event::{LayerRules, Source};
use crate::verdict::names::Names;

/// A system for resverify to verify.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(deny_unknown_fields, transform = require_unless_extends)]
pub(crate) struct Target {
    #[schemars(skip)]
    pub(crate) name: String,
    #[schemars(skip)]
    pub(crate) place: Place,
    /// The tree that it was read from.
    #[schemars(skip)]
    pub(super) document: Node,
    /// The folders of the targets whose scenarios it inherits, the nearest first.
    #[schemars(skip)]
    pub(super) bases: Vec<Folder>,
    /// The names of the components and layers that a `when` has left out.
    #[schemars(skip)]
    pub(crate) left_out: Vec<String>,

    /// The target to start from: a built-in one's name, or a path from this file's folder.
    #[expect(dead_code, reason = "the catalog reads it from the document")]
    extends: Option<String>,
    /// With `false`, it has none of the scenarios of the target that it extends.
    #[expect(dead_code, reason = "the catalog reads it from the document")]
    inherit_scenarios: Option<bool>,
    /// One line, for `resverify list`.
    #[schemars(default)]
    pub(crate) description: String,
    /// What stands in brackets before each line of output.
    label: Option<Label>,
    /// The `NAME=VALUE` pairs to inject when the command line gives none.
    #[schemars(default)]
    pub(crate) values: Vec<At<String>>,
    /// Other spellings of `NAME=VALUE`: lists of steps, of which the first to find values wins.
    #[schemars(default)]
    pub(crate) aliases: Vec<Chain>,
    /// The system's own descriptions of its nodes, which `--from` then takes.
    #[schemars(default)]
    pub(crate) import: Vec<At<Import>>,
    /// What `--set` can change.
    #[schemars(default)]
    pub(crate) vars: IndexMap<String, At<Variable>>,

    /// What each suffix of a number multiplies by.
    #[schemars(default)]
    units: IndexMap<String, Exact>,
    /// Resources that compare as text even where they look like numbers.
    #[schemars(default)]
    text: Vec<String>,
    /// The only resources that compare as numbers. All others are text.
    numbers: Option<Vec<String>>,
    /// Resources that are comma-separated lists in any order.
    #[schemars(default)]
    lists: Vec<String>,
    /// Lets numbers match that differ a little.
    tolerance: Option<ToleranceKeys>,
    /// Patterns that names and values must match in full.
    #[schemars(default)]
    pub(crate) allow: At<Allow>,

    /// The run directory when `--dir` gives none. If empty, a new temporary one.
    pub(crate) dir: Option<TextTemplate>,
    /// `private` runs everything in a network namespace that has only loopback.
    #[schemars(default)]
    pub(crate) network: Network,
    /// Names for free TCP ports, which templates get as `port.NAME`.
    #[schemars(default)]
    pub(crate) ports: Vec<String>,
    /// Environment variables for every program.
    #[schemars(default)]
    pub(crate) env: TemplateTable,
    /// Environment variables that no program inherits.
    #[schemars(default)]
    pub(crate) unset: Vec<String>,
    /// Files to generate in the run directory before anything starts.
    #[schemars(default)]
    pub(crate) files: Files,
    /// Actions to carry out, in order, before the components start.
    #[schemars(default)]
    pub(crate) setup: Many<Action>,
    /// The system's long-lived processes.
    #[schemars(default)]
    pub(crate) components: IndexMap<String, At<Component>>,
    /// TCP connections between components, which a scenario can break.
    #[schemars(default)]
    pub(crate) links: IndexMap<String, At<Link>>,
    /// Commands to keep on a terminal for the whole run, for `send` with `to`.
    #[schemars(default)]
    pub(crate) terminals: IndexMap<String, Argv>,
    /// The synthetic worker.
    pub(crate) worker: At<Worker>,
    /// How to put a job on a worker, and end it.
    pub(crate) jobs: Option<At<Jobs>>,
    /// Where a value must show, in the order that it travels.
    pub(crate) layers: Vec<At<Layer>>,
    /// Actions that scenarios can use by name.
    #[schemars(default)]
    pub(crate) actions: IndexMap<String, Many<Action>>,
    /// Commands that undo what the run made outside its directory. They run on every path.
    #[schemars(default)]
    pub(crate) cleanup: Many<Action>,
    /// More files to write from the verdict. One that comes out empty is not written.
    #[schemars(default)]
    pub(crate) reports: Files,
    /// Which of the scenarios that every target has are run by `-s all`.
    #[schemars(default)]
    pub(super) in_all: Vec<At<String>>,
    /// Refines `resverify hunt`.
    #[schemars(default)]
    pub(crate) hunt: HuntSettings,
}

from_table! {
    Target {
        extends, inherit_scenarios, description, label, values, aliases, import, vars, units, text,
        numbers, lists, tolerance, allow, dir, network, ports, env, unset, files, setup, components,
        links, terminals, worker = required, jobs, layers = required, actions, cleanup, reports,
        in_all, hunt,
    } and { name, place, document, bases, left_out }
}

/// A target that extends another needs no key of its own.
fn require_unless_extends(schema: &mut Schema) {
    let required = schema.remove("required");
    let worker = json!({ "worker": { "required": ["inject"] } });
    schema.insert("if".into(), json!({ "required": ["extends"] }));
    schema.insert("else".into(), json!({ "required": required, "properties": worker }));
}

#[derive(Clone, Debug, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(crate) struct Variable {
    /// Its value, and its type. Without one it must be set.
    pub(crate) default: Option<Tree>,
    /// An environment variable that sets it, unless empty.
    pub(crate) env: Option<String>,
    /// What it is for.
    #[schemars(default)]
    pub(crate) help: String,
    /// It names a program that must exist. The text says how to get it.
    pub(crate) program: Option<String>,
    /// It is a path, which is taken from the current directory.
    #[schemars(default)]
    pub(crate) path: bool,
    /// It must appear in no history or report.
    #[schemars(default)]
    pub(crate) secret: bool,
    /// A pattern that it must match in full when it is set.
    pub(crate) allow: Option<WholePattern>,
}

from_table! {
    Variable, "a table" like "{ default = VALUE }" {
        default, env, help, program, path, secret, allow,
    }
}

#[derive(Clone, Debug, Default, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(crate) struct Allow {
    /// For the name of a resource.
    pub(crate) resource: Option<WholePattern>,
    /// For a value.
    pub(crate) value: Option<WholePattern>,
    /// For the values of single resources, in place of `value`.
    #[schemars(default)]
    pub(crate) value_of: IndexMap<String, WholePattern>,
}

from_table! { Allow { resource, value, value_of } }

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, JsonSchema)]
#[schemars(rename_all = "lowercase")]
pub(crate) enum Network {
    #[default]
    Host,
    Private,
}

impl FromNode for Network {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        node.choice(&[("host", Self::Host), ("private", Self::Private)])
    }
}

/// Its actions get `job`, `worker`, and as `values` what the job takes.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(crate) struct Jobs {
    /// Puts the job on the worker.
    pub(crate) place: Many<Action>,
    /// Ends it.
    pub(crate) finish: Many<Action>,
}

from_table! { Jobs { place = required, finish = required } }

impl Jobs {
    pub(crate) fn actions(&self) -> impl Iterator<Item = &Action> {
        self.place.iter().chain(self.finish.iter())
    }
}

/// A text that can stand in brackets before a line that programs parse.
#[derive(Clone, Debug)]
struct Label(String);
inline_schema!(Label, { "type": "string" });

/// A pattern that must match all of a text.
#[derive(Clone, Debug)]
pub(crate) struct WholePattern {
    pub(crate) source: String,
    regex: LazyRegex,
}
inline_schema!(WholePattern, { "type": "string" });

impl FromNode for Label {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        let label: String = node.read()?;
        if label.trim().is_empty() || label.contains(['[', ']']) {
            return Err(InputError::new("a label cannot be empty or hold brackets")
                .hint("write what goes between the brackets, or remove `label`"));
        }
        Ok(Self(label))
    }
}

impl WholePattern {
    pub(crate) fn allows(&self, text: &str) -> bool {
        self.regex.get().is_ok_and(|regex| regex.is_match(text))
    }
}

impl FromNode for WholePattern {
    fn from_node(node: &Node) -> Result<Self, InputError> {
        let source: String = node.read()?;
        let regex = LazyRegex::new(format!(r"\A(?:{source})\z"), &node.place);
        Ok(Self { regex: regex?, source })
    }
}

impl Target {
    /// How values compare at a layer that has no units or scale of its own.
    pub(crate) fn comparison(&self) -> Comparison {
        Comparison {
            units: units(&self.units),
            text: Names(self.text.clone()),
            lists: Names(self.lists.clone()),
            numbers: self.numbers.clone().map(Names),
            tolerance: self.tolerance.as_ref().map(|keys| keys.0.clone()),
            ..Comparison::default()
        }
    }

    /// The target's, and those of its layers.
    pub(crate) fn tolerances(&self) -> Vec<Tolerance> {
        let own = self.layers.iter().filter_map(|layer| layer.tolerance.as_ref());
        self.tolerance.iter().chain(own).map(|keys| keys.0.clone()).collect()
    }

    /// The component of this name, or the workers' process.
    pub(crate) fn spec(&self, name: &str) -> Option<&Component> {
        let component = self.components.get(name).map(|component| &component.value);
        component.or(self.worker.process.as_ref().filter(|_| name == WORKER))
    }

    /// Whether `name` stands for each worker's own process.
    pub(crate) fn is_worker(&self, name: &str) -> bool {
        name == WORKER && self.worker.process.is_some()
    }

    /// All that [`Self::spec`] knows.
    pub(crate) fn specs(&self) -> impl Iterator<Item = (&str, &Component)> {
        let components = self.components.iter().map(|(name, it)| (name.as_str(), &it.value));
        components.chain(self.worker.process.iter().map(|process| (WORKER, process)))
    }

    /// The component or instance that `action` is for. `owner` is the name of the table that
    /// it stands in, such as a layer's.
    pub(crate) fn addressee<'a>(
        &'a self,
        action: &'a Action,
        owner: Option<&'a str>,
    ) -> Option<&'a str> {
        let named = action.on.as_ref().map(|on| on.as_str());
        let owner = owner.filter(|owner| self.spec(owner).is_some());
        let only = self.components.keys().next().filter(|_| self.components.len() == 1);
        let usual = self.worker.on.as_deref().or(only).map(String::as_str);
        let usual = usual.or(Some(WORKER).filter(|name| self.is_worker(name)));
        named.or(owner).or(usual.filter(|_| action.needs_component()))
    }

    /// `components`, and all that need one of them through `depends_on` or a link.
    pub(crate) fn with_dependents<'a>(
        &'a self,
        components: impl IntoIterator<Item = &'a str>,
    ) -> IndexSet<&'a str> {
        let mut all: IndexSet<_> = components.into_iter().collect();
        let mut next = 0;
        while let Some(&needed) = all.get_index(next) {
            let waiting = (self.components.iter())
                .filter(|(_, it)| it.depends_on.iter().any(|other| other.value == needed));
            let dialling = self.links.values().filter(|link| link.to.value == needed);
            all.extend(waiting.map(|(name, _)| name.as_str()));
            all.extend(dialling.map(|link| link.from.as_str()));
            next += 1;
        }
        all
    }

    pub(crate) fn link(&self, name: &At<String>) -> Result<&Link, InputError> {
        self.links.get(&name.value).map(|link| &link.value).ok_or_else(|| {
            let error = InputError::unknown("link", name, self.links.keys()).at(&name.place);
            match self.links.is_empty() {
                true => error.hint("declare it in the target, as `[links.NAME]`"),
                false => error,
            }
        })
    }

    /// The error for `name`, which is none of the `valid` components or layers.
    pub(crate) fn unknown<S: AsRef<str>>(
        &self,
        kind: &str,
        name: &At<String>,
        valid: impl IntoIterator<Item = S>,
    ) -> InputError {
        if !self.left_out.contains(name) {
            return InputError::unknown(kind, name, valid).at(&name.place);
        }
        let error = name.place.error(format!("this run has no {kind} `{}`", name.value));
        error.hint("a `when` in the target leaves it out: set the variable that turns it on")
    }

    /// The variables that a `version` or a `setup` action finds, whatever its `when` says.
    pub(crate) fn found_in_the_run(&self) -> impl Iterator<Item = &str> {
        let versions = self.components.values().filter_map(|it| it.version.as_ref());
        let versions = versions.flat_map(Action::groups).filter(|name| *name != "version");
        versions.chain(self.setup.iter().flat_map(Action::groups))
    }

    pub(crate) fn label(&self) -> Option<String> {
        self.label.as_ref().map(|label| label.0.clone())
    }

    pub(crate) fn concurrency(&self) -> usize {
        self.worker.concurrency.map_or(8, |count| count.get().into())
    }

    /// Whether one of its templates or files may read the variable `name`.
    pub(crate) fn reads(&self, name: &str) -> bool {
        self.generated_files().any(|file| file.reads(name))
            || self.document.any_string(&|text| template::reads(text, name))
    }

    /// All that it was read from: the document, and the text of each file that it generates.
    pub(crate) fn texts(&self) -> (String, Vec<&str>) {
        (write_toml(&self.document), self.generated_files().map(File::text).collect())
    }

    fn generated_files(&self) -> impl Iterator<Item = &File> {
        let own = self.specs().flat_map(|(_, spec)| spec.files.values());
        own.chain(self.files.values())
    }
}

// What a layer can tell only together with its target.
impl Layer {
    pub(crate) fn rules(&self, target: &Target, flags: TimeFlags) -> LayerRules {
        let source = match &self.observer {
            Observer::Stream { .. } => Source::Stream,
            _ if self.component(target).is_some_and(|it| target.is_worker(it)) => Source::Workers,
            _ => Source::Instance,
        };
        self.rules_with(target.comparison(), source, flags)
    }

    /// The component whose death makes the layer unreachable.
    pub(crate) fn component<'a>(&'a self, target: &'a Target) -> Option<&'a str> {
        match &self.observer {
            Observer::Tail { component, .. } => Some(component),
            observer => target.addressee(observer.action()?, Some(&self.name)),
        }
    }
}
