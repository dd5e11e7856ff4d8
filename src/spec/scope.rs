//! The variables that a template can see.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use minijinja::value::{Object, Value};

use crate::verdict::Text;
use crate::verdict::event::Values;

/// The names that the engine gives values to, which a target cannot declare.
pub(super) const RESERVED: [&str; 21] = [
    "before",
    "cwd",
    "dir",
    "held",
    "here",
    "instance",
    "now",
    "port",
    "resource",
    "resources",
    "resverify",
    "run",
    "scratch",
    "serial",
    "tls",
    "token",
    "user",
    "value",
    "values",
    "worker",
    "workers",
];

/// A chain of variables, in which a later one hides an earlier one of its name.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scope {
    link: Option<Arc<Link>>,
    /// Users' names and values that a program would take for an option.
    pub(super) option_like: Arc<[Text]>,
}

#[derive(Debug)]
struct Link {
    name: Text,
    value: Value,
    outer: Option<Arc<Link>>,
}

/// One worker's part in an injection.
#[derive(Clone, Debug, Default)]
pub(crate) struct Holdings {
    /// What is being injected.
    pub(crate) values: Values,
    /// What the worker held before that.
    pub(crate) before: Values,
}

impl Scope {
    pub(crate) fn with(&self, name: &str, value: impl Into<Value>) -> Self {
        let link = Link { name: name.into(), value: value.into(), outer: self.link.clone() };
        Self { link: Some(Arc::new(link)), option_like: self.option_like.clone() }
    }

    pub(crate) fn with_all<N: AsRef<str>, V: Into<Value>>(
        &self,
        all: impl IntoIterator<Item = (N, V)>,
    ) -> Self {
        all.into_iter().fold(self.clone(), |scope, (name, value)| scope.with(name.as_ref(), value))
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
        let map = |values: &Values| {
            Value::from_pairs(values.iter().map(|(name, value)| (name, value.clone())))
        };
        self.with_all([
            ("worker", Value::from(worker)),
            ("values", map(&holdings.values)),
            ("before", map(&holdings.before)),
            ("held", map(&holdings.after())),
        ])
    }

    pub(crate) fn with_cell(&self, resource: &Text, value: Option<&Text>) -> Self {
        self.with("resource", resource).with("value", value.cloned())
    }

    /// Adds the variables that differ from one action to the next.
    pub(super) fn with_moment(&self) -> Self {
        static SERIAL: AtomicU64 = AtomicU64::new(1);
        self.with("now", humantime::format_rfc3339_micros(SystemTime::now()).to_string())
            .with("serial", SERIAL.fetch_add(1, Ordering::Relaxed))
    }

    pub(crate) fn get(&self, name: &str) -> Option<Value> {
        self.link.as_ref()?.find(name)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::successors(self.link.as_deref(), |link| link.outer.as_deref())
            .map(|link| &*link.name)
    }

    pub(super) fn context(&self) -> Value {
        self.link.clone().map_or_else(Value::default, Value::from_dyn_object)
    }
}

impl Link {
    fn find(&self, name: &str) -> Option<Value> {
        let mut links = std::iter::successors(Some(self), |link| link.outer.as_deref());
        links.find(|link| &*link.name == name).map(|link| link.value.clone())
    }
}

impl Object for Link {
    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        self.find(name.as_str()?)
    }
}

impl Holdings {
    /// What the worker holds once the injection is accepted.
    pub(crate) fn after(&self) -> Values {
        let mut held = self.before.clone();
        held.extend(self.values.clone());
        held.retain(|_, value| value.is_some());
        held
    }
}
