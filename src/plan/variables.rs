//! Gives a target's variables their values.

use std::env;
use std::path::PathBuf;

use minijinja::value::{Value, ValueKind};
use nix::unistd::{User, geteuid};

use crate::config::scenario::Settings;
use crate::config::target::{Target, Variable};
use crate::plan::programs::{find_program, on_path};
use crate::source::InputError;
use crate::template::escaping::{self, is_list};
use crate::template::scope::Scope;

/// A `--set VAR=VALUE`.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Assignment {
    pub(crate) name: String,
    pub(crate) text: String,
}

/// What sets variables. A later field overrides an earlier one, but lists are joined.
#[derive(Clone, Copy, Default)]
pub(crate) struct Overrides<'a> {
    pub(crate) scenario: Option<&'a Settings>,
    pub(crate) flags: &'a [Assignment],
    pub(crate) step: Option<&'a Settings>,
}

impl std::str::FromStr for Assignment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, text) = text.split_once('=').ok_or("write it as VAR=VALUE")?;
        Ok(Self { name: name.into(), text: text.into() })
    }
}

impl Target {
    /// The variables that are known before there is a run directory. `run` is the run's id.
    pub(crate) fn outer_scope(&self, run: &str) -> Scope {
        let text = |path: PathBuf| path.to_string_lossy().into_owned();
        let user = User::from_uid(geteuid())
            .ok()
            .flatten()
            .map_or_else(|| geteuid().to_string(), |user| user.name);
        Scope::default().with_all([
            ("cwd", text(env::current_dir().unwrap_or_default())),
            ("here", self.place.folder().path()),
            ("resverify", text(env::current_exe().unwrap_or_default())),
            ("run", run.into()),
            ("user", user),
        ])
    }

    /// `scope`, with the target's variables added.
    pub(crate) fn with_variables(
        &self,
        scope: &Scope,
        overrides: Overrides<'_>,
    ) -> Result<Scope, InputError> {
        self.check_overrides(overrides)?;
        self.vars.iter().try_fold(self.before_variables(scope), |scope, (name, variable)| {
            let needed = || {
                let error = variable.place.error(format!("this target needs `--set {name}=VALUE`"));
                error.hint(if variable.help.is_empty() {
                    "or give it a `default`"
                } else {
                    &variable.help
                })
            };
            let value = variable.resolve(name, &scope, overrides)?.ok_or_else(needed)?;
            Ok(scope.with(name, value))
        })
    }

    /// The variables as far as they are known without a run. One that has no value gets a
    /// stand-in, and so does each whose default uses it.
    pub(crate) fn known_variables(&self, flags: &[Assignment]) -> Result<Scope, InputError> {
        let overrides = Overrides { flags, ..Overrides::default() };
        self.check_overrides(overrides)?;
        let outer = self.before_variables(&self.outer_scope("RUN"));
        self.vars.iter().try_fold(outer, |scope, (name, variable)| {
            let mut default = variable.default.iter().flat_map(|tree| tree.templates());
            let is_set =
                variable.inherited().is_some() || flags.iter().any(|flag| flag.name == *name);
            let is_guess = !is_set && default.any(|template| template.uses_stand_in(&scope));
            Ok(match variable.resolve(name, &scope, overrides)? {
                Some(value) if !is_guess => scope.with(name, value),
                _ => scope.with_stand_in(name),
            })
        })
    }

    /// `scope`, in which a use of a variable before its declaration is an error.
    fn before_variables(&self, scope: &Scope) -> Scope {
        let why = "a variable can use only those above it: declare that one first";
        self.vars.keys().fold(scope.clone(), |scope, name| scope.with_unavailable(name, why))
    }

    fn check_overrides(&self, overrides: Overrides<'_>) -> Result<(), InputError> {
        let unknown = |name: &str| InputError::unknown("variable", name, self.vars.keys());
        if let Some(flag) = overrides.flags.iter().find(|flag| !self.vars.contains_key(&flag.name))
        {
            return Err(unknown(&flag.name));
        }
        let mut settings = [overrides.scenario, overrides.step].into_iter().flatten().flatten();
        if let Some((name, tree)) = settings.find(|(name, _)| !self.vars.contains_key(*name)) {
            return Err(unknown(name).at(&tree.place));
        }
        Ok(())
    }

    /// The values of the secret variables in `scope`.
    pub(crate) fn secrets(&self, scope: &Scope) -> Vec<String> {
        let values = self
            .vars
            .iter()
            .filter(|(_, variable)| variable.secret)
            .filter_map(|(name, _)| scope.get(name));
        let words = values.flat_map(|value| match value.try_iter() {
            Ok(items) if is_list(&value) => items.collect(),
            _ => vec![value],
        });
        words.map(|word| word.to_string()).filter(|word| !word.is_empty()).collect()
    }
}

impl Variable {
    /// The text of its environment variable, unless that is empty.
    pub(crate) fn inherited(&self) -> Option<String> {
        self.env.as_ref().and_then(|name| env::var(name).ok()).filter(|text| !text.is_empty())
    }

    /// Whether `text`, as its value, names a file from the current directory.
    pub(crate) fn is_path(&self, text: &str) -> bool {
        !text.is_empty() && (self.path || (self.program.is_some() && text.contains('/')))
    }

    /// `None` if it must be set, and is not.
    fn resolve(
        &self,
        name: &str,
        scope: &Scope,
        overrides: Overrides<'_>,
    ) -> Result<Option<Value>, InputError> {
        let default = self.default.as_ref().map(|tree| tree.evaluate(scope)).transpose()?;
        let from_file = |settings: Option<&Settings>| {
            let Some(tree) = settings.and_then(|settings| settings.get(name)) else {
                return Ok(None);
            };
            let value = tree.evaluate(scope)?;
            if value.kind() == ValueKind::String {
                return self
                    .parse(name, &value.to_string(), default.as_ref())
                    .map(Some)
                    .map_err(|error| error.at(&tree.place));
            }
            Ok(Some(value))
        };
        let from_text = |text: &str| self.parse(name, text, default.as_ref());

        let mut given: Vec<_> =
            self.inherited().as_deref().map(from_text).transpose()?.into_iter().collect();
        given.extend(from_file(overrides.scenario)?);
        for flag in overrides.flags.iter().filter(|flag| flag.name == name) {
            given.push(from_text(&flag.text)?);
        }
        given.extend(from_file(overrides.step)?);

        let value = if !given.is_empty() && given.iter().all(is_list) {
            given.iter().flat_map(|list| list.try_iter().into_iter().flatten()).collect()
        } else if let Some(value) = given.pop().or(default) {
            value
        } else {
            return Ok(None);
        };
        Ok(Some(match value.as_str().filter(|text| !text.is_empty()) {
            // Programs run in the run directory, where a relative path would mean something else.
            Some(text) if self.is_path(text) => std::path::absolute(text)
                .map_or(value.clone(), |path| path.to_string_lossy().into()),
            Some(text) if self.program.is_some() && on_path(text).is_none() => {
                find_program(text).map_or(value.clone(), |path| path.to_string_lossy().into())
            }
            _ => value,
        }))
    }

    /// Reads `text` as the type that `default` has.
    fn parse(&self, name: &str, text: &str, default: Option<&Value>) -> Result<Value, InputError> {
        let shown = if self.secret { "..." } else { text };
        let bad = |why: &str| {
            let error =
                InputError::new(format!("the variable `{name}` cannot be `{shown}`: {why}"));
            if self.help.is_empty() { error } else { error.hint(&self.help) }
        };
        if let Some(allow) = self.allow.as_ref().filter(|allow| !allow.allows(text)) {
            // A pattern of several lines tells a user less than the help does.
            if allow.source.contains('\n') && !self.help.is_empty() {
                return Err(bad("it has none of the allowed forms"));
            }
            return Err(bad(&format!("it must match `{}`", allow.source)));
        }
        match default {
            None if text.is_empty() => Err(bad("it needs a value")),
            Some(list) if is_list(list) => {
                shlex::split(text).map(Value::from_iter).ok_or_else(|| bad("a quote is not closed"))
            }
            Some(value) if value.kind() == ValueKind::Bool => {
                text.parse::<bool>().map(Value::from).map_err(|_| bad("it must be true or false"))
            }
            Some(value) if value.is_integer() => {
                text.parse::<i64>().map(Value::from).map_err(|_| bad("it must be a whole number"))
            }
            Some(value) if escaping::scalar(value).is_err() => {
                Err(bad("only a file can set a table"))
            }
            _ => Ok(text.into()),
        }
    }
}
