//! Gives a target's variables their values, and finds the programs that they name.

use std::path::{Path, PathBuf};
use std::{env, fmt};

use minijinja::value::{Value, ValueKind};
use nix::unistd::{AccessFlags, User, access, geteuid};

use super::catalog::Folder;
use super::scenario::Settings;
use super::scope::Scope;
use super::sink::{self, is_list};
use super::source::SpecError;
use super::target::{Target, Variable};

/// Where daemons are installed, which an ordinary user's PATH often leaves out.
const DAEMON_FOLDERS: [&str; 2] = ["/usr/sbin", "/sbin"];

/// A `--set VAR=VALUE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Assignment {
    pub(crate) name: String,
    pub(crate) text: String,
}

/// What sets variables. Each wins over the one before it, or for a list, adds to it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Overrides<'a> {
    pub(crate) scenario: Option<&'a Settings>,
    pub(crate) flags: &'a [Assignment],
    pub(crate) step: Option<&'a Settings>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct MissingProgram {
    /// The variable or component that names it.
    pub(crate) name: String,
    pub(crate) program: String,
    /// How to get it.
    pub(crate) remedy: Option<String>,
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
        let here = match &self.place.source().folder {
            Folder::Disk(folder) => std::path::absolute(folder.join(".")).unwrap_or_default(),
            Folder::BuiltIn(_) => PathBuf::new(),
        };
        let user = User::from_uid(geteuid())
            .ok()
            .flatten()
            .map_or_else(|| geteuid().to_string(), |user| user.name);
        Scope::default().with_all([
            ("cwd", text(env::current_dir().unwrap_or_default())),
            ("here", text(here.components().collect())),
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
    ) -> Result<Scope, SpecError> {
        let unknown = |name: &str| SpecError::unknown("variable", name, self.vars.keys());
        if let Some(flag) = overrides.flags.iter().find(|flag| !self.vars.contains_key(&flag.name))
        {
            return Err(unknown(&flag.name));
        }
        let mut settings = [overrides.scenario, overrides.step].into_iter().flatten().flatten();
        if let Some((name, tree)) = settings.find(|(name, _)| !self.vars.contains_key(*name)) {
            return Err(unknown(name).at(&tree.place));
        }
        self.vars.iter().try_fold(scope.clone(), |scope, (name, variable)| {
            let value = variable.resolve(name, &scope, overrides)?;
            Ok(scope.with(name, value))
        })
    }

    /// The programs that the variables in `scope` name and that cannot be run.
    pub(crate) fn missing_programs(&self, scope: &Scope) -> Vec<MissingProgram> {
        let missing = |(name, variable): (&String, &super::source::At<Variable>)| {
            let remedy = variable.program.clone()?;
            let program = scope.get(name)?.to_string();
            find_program(&program).is_none().then(|| MissingProgram {
                name: name.clone(),
                program,
                remedy: Some(remedy),
            })
        };
        self.vars.iter().filter_map(missing).collect()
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
    fn resolve(
        &self,
        name: &str,
        scope: &Scope,
        overrides: Overrides<'_>,
    ) -> Result<Value, SpecError> {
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

        let inherited =
            self.env.as_ref().and_then(|name| env::var(name).ok()).filter(|text| !text.is_empty());
        let mut given: Vec<_> =
            inherited.as_deref().map(from_text).transpose()?.into_iter().collect();
        given.extend(from_file(overrides.scenario)?);
        for flag in overrides.flags.iter().filter(|flag| flag.name == name) {
            given.push(from_text(&flag.text)?);
        }
        given.extend(from_file(overrides.step)?);

        let value = if !given.is_empty() && given.iter().all(is_list) {
            given.iter().flat_map(|list| list.try_iter().into_iter().flatten()).collect()
        } else {
            let needed = || {
                SpecError::new(format!("this target needs `--set {name}=VALUE`")).hint(&self.help)
            };
            given.pop().or(default).ok_or_else(needed)?
        };
        Ok(match value.as_str().filter(|text| !text.is_empty()) {
            // Programs run in the run directory, where a relative path would mean something else.
            Some(text) if self.path || (self.program.is_some() && text.contains('/')) => {
                std::path::absolute(text)
                    .map_or(value.clone(), |path| path.to_string_lossy().into())
            }
            Some(text) if self.program.is_some() && on_path(text).is_none() => {
                find_program(text).map_or(value.clone(), |path| path.to_string_lossy().into())
            }
            _ => value,
        })
    }

    /// Reads `text` as the type that `default` has.
    fn parse(&self, name: &str, text: &str, default: Option<&Value>) -> Result<Value, SpecError> {
        let shown = if self.secret { "..." } else { text };
        let bad = |why: &str| {
            let error = SpecError::new(format!("the variable `{name}` cannot be `{shown}`: {why}"));
            if self.help.is_empty() { error } else { error.hint(&self.help) }
        };
        if let Some(allow) = self.allow.as_ref().filter(|allow| !allow.allows(text)) {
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
            Some(value) if sink::scalar(value).is_err() => Err(bad("only a file can set a table")),
            _ => Ok(text.into()),
        }
    }
}

pub(crate) fn find_program(program: &str) -> Option<PathBuf> {
    if program.contains('/') {
        return Some(PathBuf::from(program)).filter(|path| is_executable(path));
    }
    on_path(program).or_else(|| {
        DAEMON_FOLDERS
            .iter()
            .map(|folder| Path::new(folder).join(program))
            .find(|path| is_executable(path))
    })
}

pub(super) fn on_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(program))
        .find(|path| is_executable(path))
}

fn is_executable(path: &Path) -> bool {
    path.is_file() && access(path, AccessFlags::X_OK).is_ok()
}

impl fmt::Display for MissingProgram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.program.contains('/') {
            write!(f, "{} binary missing: {}", self.name, self.program)
        } else {
            write!(f, "{} not found on PATH", self.program)
        }
    }
}
