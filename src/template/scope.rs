//! The variables that a template can see.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use minijinja::value::{Object, Value};

use crate::source::{InputError, nearest};
use crate::verdict::Text;
use crate::verdict::event::Values;

const IN_A_RUN: &str = "only once the run has its directory, so not in a variable, `dir`, \
                        `worker.name`, `worker.same` or `reports`";
const IN_AN_ACTION: &str = "only in an action";
const FOR_WORKERS: &str = "only in the worker's actions, a layer's and a scenario's";
const FOR_HOLDERS: &str = "only in the worker's actions, a `probe` and a scenario's actions";
const AFTER_PLANNING: &str = "only once the variables and the workers are known";

/// The built-in variables, which a target cannot declare, each with where it is known.
pub(crate) const RESERVED: [(&str, &str); 20] = [
    ("cwd", ""),
    ("dir", IN_A_RUN),
    ("held", FOR_HOLDERS),
    ("here", ""),
    ("instance", "only in a component's own keys"),
    ("now", IN_AN_ACTION),
    ("port", IN_A_RUN),
    ("resource", FOR_WORKERS),
    ("resources", AFTER_PLANNING),
    ("resverify", ""),
    ("run", ""),
    ("scratch", IN_A_RUN),
    ("serial", IN_AN_ACTION),
    ("tls", IN_A_RUN),
    ("token", IN_A_RUN),
    ("user", ""),
    ("value", FOR_HOLDERS),
    ("values", FOR_HOLDERS),
    ("worker", FOR_WORKERS),
    ("workers", AFTER_PLANNING),
];

/// A chain of variables, in which a later one hides an earlier one of its name.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scope {
    entry: Option<Arc<ScopeEntry>>,
    /// Users' names and values that a program would take for an option.
    pub(crate) option_like: Arc<[Text]>,
}

#[derive(Debug)]
struct ScopeEntry {
    name: Text,
    binding: Binding,
    outer: Option<Arc<ScopeEntry>>,
}

#[derive(Clone, Debug)]
enum Binding {
    Known(Value),
    StandIn(Value),
    /// It has no value here, for this reason.
    Unavailable(&'static str),
}

/// One worker's part in an injection.
#[derive(Clone, Debug, Default)]
pub(crate) struct Holdings {
    /// What is being injected.
    pub(crate) values: Values,
    /// What the worker held before that.
    pub(crate) before: Values,
}

/// Knows what each worker holds now.
pub(crate) trait Holders {
    fn holdings(&self, worker: &str) -> Holdings;

    /// Whether the worker's `join` actions have been carried out, and it has not left since.
    fn is_known(&self, worker: &str) -> bool;

    /// `scope` with the worker's own variables. `None` until it has joined for the first time.
    fn own_scope(&self, scope: &Scope, worker: &str) -> Option<Scope>;
}

impl Scope {
    pub(crate) fn with(&self, name: &str, value: impl Into<Value>) -> Self {
        self.binding(name, Binding::Known(value.into()))
    }

    /// Adds a variable whose value only a real run would tell.
    pub(crate) fn with_stand_in(&self, name: &str) -> Self {
        self.binding(name, Binding::StandIn(format!("/{}", name.to_uppercase()).into()))
    }

    /// Makes a use of `name` an error with the hint `why`, unless `name` has a value already.
    pub(crate) fn with_unavailable(&self, name: &str, why: &'static str) -> Self {
        match self.get(name) {
            Some(_) => self.clone(),
            None => self.binding(name, Binding::Unavailable(why)),
        }
    }

    fn binding(&self, name: &str, binding: Binding) -> Self {
        let entry = ScopeEntry { name: name.into(), binding, outer: self.entry.clone() };
        Self { entry: Some(Arc::new(entry)), option_like: self.option_like.clone() }
    }

    pub(crate) fn with_all<N: AsRef<str>, V: Into<Value>>(
        &self,
        all: impl IntoIterator<Item = (N, V)>,
    ) -> Self {
        all.into_iter().fold(self.clone(), |scope, (name, value)| scope.with(name.as_ref(), value))
    }

    /// The same variables, without those that are hidden.
    pub(crate) fn compacted(&self) -> Self {
        let entries = std::iter::successors(self.entry.as_deref(), |entry| entry.outer.as_deref());
        let mut seen = std::collections::HashSet::new();
        let empty = Self { entry: None, option_like: self.option_like.clone() };
        let visible = entries.filter(|entry| seen.insert(&entry.name));
        visible.fold(empty, |scope, entry| scope.binding(&entry.name, entry.binding.clone()))
    }

    /// Adds `ports` to those in `port`.
    pub(crate) fn with_ports<'a>(&self, ports: impl IntoIterator<Item = (&'a str, u16)>) -> Self {
        let new = Value::from_pairs(ports);
        self.with(
            "port",
            minijinja::value::merge_maps(
                self.get("port").into_iter().chain([new]).collect::<Vec<_>>(),
            ),
        )
    }

    pub(crate) fn with_worker(&self, worker: &Text, holdings: &Holdings) -> Self {
        self.with_all([
            ("worker", Value::from(worker)),
            ("values", table(&holdings.values)),
            ("held", table(&holdings.after())),
        ])
    }

    pub(crate) fn with_values(&self, values: &Values) -> Self {
        self.with("values", table(values))
    }

    pub(crate) fn with_cell(&self, resource: &Text, value: Option<&Text>) -> Self {
        self.with("resource", resource).with("value", value.cloned())
    }

    /// Adds the variables that differ from one action to the next. A `serial` that is set stays.
    pub(crate) fn with_now_and_serial(&self) -> Self {
        static SERIAL: AtomicU64 = AtomicU64::new(1);
        let next = || SERIAL.fetch_add(1, Ordering::Relaxed).into();
        self.with("now", humantime::format_rfc3339_micros(SystemTime::now()).to_string())
            .with("serial", self.get("serial").unwrap_or_else(next))
    }

    pub(crate) fn get(&self, name: &str) -> Option<Value> {
        self.entry.as_ref()?.find(name)?.value()
    }

    pub(crate) fn is_stand_in(&self, name: &str) -> bool {
        matches!(self.entry.as_ref().and_then(|entry| entry.find(name)), Some(Binding::StandIn(_)))
    }

    /// The error for a template that uses `name`, which has no value here.
    pub(super) fn unknown_variable(&self, name: &str) -> InputError {
        let unknown_here = InputError::new(format!("`{name}` is not known here"));
        if let Some(Binding::Unavailable(why)) =
            self.entry.as_ref().and_then(|entry| entry.find(name))
        {
            return unknown_here.hint(*why);
        }
        if let Some((_, known)) = RESERVED.iter().find(|(reserved, _)| *reserved == name) {
            return unknown_here.hint(format!("it is known {known}"));
        }
        let entries = std::iter::successors(self.entry.as_deref(), |entry| entry.outer.as_deref());
        let hint = match nearest(name, entries.map(|entry| &*entry.name)) {
            _ if name == "vars" => "a variable goes by its name alone: leave `vars.` out".into(),
            _ if name == "env" => "declare a variable, and give it `env = \"NAME\"`".into(),
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None => format!("declare it as `[vars.{name}]`"),
        };
        InputError::new(format!("unknown variable `{name}`")).hint(hint)
    }

    pub(super) fn context(&self) -> Value {
        self.entry.clone().map_or_else(Value::default, Value::from_dyn_object)
    }
}

impl ScopeEntry {
    fn find(&self, name: &str) -> Option<&Binding> {
        let mut entries = std::iter::successors(Some(self), |entry| entry.outer.as_deref());
        entries.find(|entry| &*entry.name == name).map(|entry| &entry.binding)
    }
}

fn table(values: &Values) -> Value {
    Value::from_pairs(values.iter().map(|(name, value)| (name, value.clone())))
}

impl Binding {
    fn value(&self) -> Option<Value> {
        match self {
            Self::Known(value) | Self::StandIn(value) => Some(value.clone()),
            Self::Unavailable(_) => None,
        }
    }
}

impl Object for ScopeEntry {
    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        self.find(name.as_str()?)?.value()
    }
}

impl Holdings {
    /// Between injections, where `values` and `held` are the same.
    pub(crate) fn at_rest(held: Values) -> Self {
        Self { values: held.clone(), before: held }
    }

    /// What the worker holds once the injection is accepted.
    pub(crate) fn after(&self) -> Values {
        let mut held = self.before.clone();
        held.extend(self.values.clone());
        held.retain(|_, value| value.is_some());
        held
    }
}
