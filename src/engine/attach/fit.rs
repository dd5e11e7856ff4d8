//! Compares a run with the components that are running. One that was started for other variables
//! would test something else than the run says.

use std::rc::Rc;

use indexmap::IndexSet;

use super::KeptSystem;
use crate::deploy::instance::Instance;
use crate::engine::PreparedRun;
use crate::plan::variables::Assignment;
use crate::source::InputError;
use crate::template::scope::Scope;
use crate::verdict::Text;
use crate::verdict::lines::list;

const START_AGAIN: &str = "stop the system, and start it again";

impl KeptSystem {
    pub(super) fn check_restart(&self, names: &[String]) -> Result<Vec<Text>, InputError> {
        let components = &self.testbed.plan.target.components;
        let check = |name: &String| match components.get(name) {
            None if self.testbed.plan.target.is_worker(name) => {
                Err(InputError::new("every attached run starts workers of its own")
                    .hint("leave `--restart worker` out"))
            }
            None => Err(InputError::unknown("component", name, components.keys())),
            Some(component) if component.run.is_none() => {
                let error = format!("`{name}` has no `run`, so it cannot be started again");
                Err(InputError::new(error).hint(START_AGAIN))
            }
            Some(_) => Ok(Text::from(name.as_str())),
        };
        IndexSet::<_>::from_iter(names).into_iter().map(check).collect()
    }

    /// Refuses `run`, or says what it does not cover. `own_set` are this command's `--set`.
    pub(super) fn check_fit(
        &self,
        run: &PreparedRun,
        own_set: &[Assignment],
        restart: &[Text],
    ) -> Result<Vec<String>, InputError> {
        let staying = self.staying(run, restart)?;
        let deployment = &self.testbed.deployment;
        let wanted = deployment.scope_under(&run.plan);
        let those = |applies: &dyn Fn(&Instance) -> bool| {
            Vec::from_iter(staying.iter().filter(|it| applies(it)).map(|it| &*it.component))
        };

        let lacking = deployment.links.lacking(&run.plan);
        let unfit = those(&|it| {
            let with_flags = with_values_of(&it.scope, &wanted, &run.request.options.set);
            deployment.differs(&it.component, [&with_flags, &wanted])
                || !deployment.settings_of(it).is_empty()
                || lacking
                    .iter()
                    .any(|link| run.plan.target.links[*link].from.value == *it.component)
        });
        if !unfit.is_empty() {
            return Err(
                self.refusal("these were started for another scenario or other workers", &unfit)
            );
        }
        let unreached = those(&|it| {
            // The variables as they would be without this command's `--set`, to see whom that concerns.
            let unset = with_values_of(&wanted, &it.scope, own_set);
            let is_concerned = |name: &Text| deployment.differs(name, [&unset, &wanted]);
            is_concerned(&it.component) && !restart.iter().any(is_concerned)
        });
        if !unreached.is_empty() {
            return Err(self.refusal(
                "`--set` reaches a component only when it starts, and concerns",
                &unreached,
            ));
        }

        let gap = |what: &str, names: Vec<&str>| {
            let (all, flags) = (list(&names, usize::MAX), restart_flags(&names));
            (!names.is_empty())
                .then(|| format!("{what} {all}, which kept running: add `{flags}` for that."))
        };
        let stale = those(&|it| deployment.differs(&it.component, [&it.scope, &wanted]));
        let outdated = those(&Instance::is_outdated);
        Ok(gap("`--set` at", stale).into_iter().chain(gap("The new build of", outdated)).collect())
    }

    /// The only instance of each component that is not restarted.
    fn staying(
        &self,
        run: &PreparedRun,
        restart: &[Text],
    ) -> Result<Vec<Rc<Instance>>, InputError> {
        let (old, new) = (&self.testbed.plan, &run.plan);
        let is_changed = |name: &&String| old.scope.get(name) != new.scope.get(name);
        let changed = Vec::from_iter(new.target.vars.keys().filter(is_changed).map(String::as_str));
        if !old.target.components.keys().eq(new.target.components.keys())
            || new.target.setup.iter().any(|action| action.uses(&changed))
        {
            let error = InputError::new("this run needs other components, or another set-up");
            return Err(error.hint(START_AGAIN));
        }
        let mut live = self.testbed.live_instances();
        live.retain(|instance| !restart.contains(&instance.component));
        let is_unusable = |name: &&str| {
            let count = live.iter().filter(|it| *it.component == **name).count();
            count != 1 && !restart.iter().any(|other| **other == **name)
        };
        match Vec::from_iter(new.target.components.keys().map(String::as_str).filter(is_unusable)) {
            down if down.is_empty() => Ok(live),
            down => Err(self.refusal("these have ended, or run more than once", &down)),
        }
    }

    fn refusal(&self, why: &str, names: &[&str]) -> InputError {
        let error = InputError::new(format!("{why}: {}", list(names, usize::MAX)));
        match names.iter().all(|name| self.testbed.plan.target.components[*name].run.is_some()) {
            true => error.hint(format!("add `{}`", restart_flags(names))),
            false => error.hint(START_AGAIN),
        }
    }
}

/// `scope`, with the values that `other` has for the variables in `set`.
fn with_values_of(scope: &Scope, other: &Scope, set: &[Assignment]) -> Scope {
    scope.with_all(set.iter().filter_map(|it| Some((&it.name, other.get(&it.name)?))))
}

fn restart_flags(names: &[&str]) -> String {
    Vec::from_iter(names.iter().map(|name| format!("--restart {name}"))).join(" ")
}
