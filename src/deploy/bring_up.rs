//! Carries out the set-up, and starts each component as soon as what it needs is ready.

use std::collections::HashMap;

use futures_util::future::try_join_all;
use tokio::sync::watch;

use super::cleanup::Cleanup;
use super::{Deployment, Readiness};
use crate::action::ACTION_TIME;
use crate::config::action::Action;
use crate::config::scenario::Settings;
use crate::verdict::event::RunError;

/// The group of a set-up action's `ok` whose text the user is told.
const WARNING: &str = "warning";

impl Deployment {
    /// `on_cleanup` is given the clean-up whenever the files that it needs have changed.
    pub(crate) async fn bring_up(&self, on_cleanup: impl Fn(&Cleanup)) -> Result<(), RunError> {
        let save_files = || {
            if let Some(cleanup) = &self.cleanup
                && cleanup.borrow_mut().save_files(&self.plan.target)
            {
                on_cleanup(&cleanup.borrow());
            }
        };
        let (target, deploys) = (&self.plan.target, self.plan.scenario.deploy);
        let none = Settings::new();
        let early = target.components.keys().filter(|name| self.needs_version_first(name));
        try_join_all(early.map(|name| self.learn_version(name, &none))).await?;
        // The logs of what a set-up action starts must be marked before it does.
        let mut launched = HashMap::new();
        for (name, _) in target.components.iter().filter(|(_, it)| it.run.is_none()) {
            launched.insert(name, self.launch(name, Settings::new()).map_err(failed_at(name))?);
        }
        for action in target.setup.iter() {
            let step = action.name.as_deref().unwrap_or("setup");
            self.set_up(action).await.map_err(failed_at(step))?;
            save_files();
        }
        launched.values().for_each(|readiness| self.watch(readiness.instance.clone()));

        let ready = watch::Sender::new(Vec::new());
        let mut starts = Vec::new();
        for (name, component) in &target.components {
            let launched = launched.remove(name);
            if deploys || launched.is_some() {
                let needs = component.depends_on.iter().filter(|_| deploys);
                let needs = needs.map(|other| other.as_str()).collect();
                starts.push(self.start_when_ready(name, needs, launched, &ready));
            }
        }
        try_join_all(starts).await.map(|_| save_files())
    }

    /// Any other version is learnt while the components that `name` depends on are starting.
    fn needs_version_first(&self, name: &str) -> bool {
        let target = &self.plan.target;
        let own = &target.components[name];
        let is_read_by_others = |group: &str| {
            target.components.iter().any(|(other, it)| other != name && it.reads(group))
        };
        !self.plan.scenario.deploy
            || !target.setup.is_empty()
            || own.run.is_none()
            // A component that starts beside it may read them.
            || (!own.files.is_empty() && own.depends_on.is_empty())
            || own.version.iter().flat_map(Action::groups).any(is_read_by_others)
    }

    async fn set_up(&self, action: &Action) -> Result<(), RunError> {
        let Some(prepared) = self.prepare(action, &self.scope(), None)? else {
            return Ok(());
        };
        let reply = self.executor.succeed(&prepared, ACTION_TIME).await?;
        if let Some(ok) = &prepared.call.patterns.ok
            && let Some(groups) = ok.captures(&reply.all())
        {
            if let Some(warning) = groups.name(WARNING) {
                self.events.note(format!("warning: {}", reply.excerpt(warning.as_str(), "")));
            }
            let found = |name| (name, groups.name(name).map_or("", |group| group.as_str()));
            self.scope.replace(self.scope().with_all(ok.capture_names().flatten().map(found)));
        }
        Ok(())
    }

    /// Starts a component once all that it `needs` is `ready`, and adds it there when it is too.
    async fn start_when_ready<'a>(
        &self,
        name: &'a str,
        needs: Vec<&str>,
        launched: Option<Readiness>,
        ready: &watch::Sender<Vec<&'a str>>,
    ) -> Result<(), RunError> {
        self.learn_version(name, &Settings::new()).await?;
        if self.is_left_out(name)? {
            return Ok(());
        }
        let _ = ready.subscribe().wait_for(|ready| needs.iter().all(|it| ready.contains(it))).await;
        let readiness = launched.map_or_else(|| self.start(name, Settings::new()), Ok);
        self.await_ready(readiness.map_err(failed_at(name))?, None)
            .await
            .map_err(failed_at(name))?;
        ready.send_modify(|ready| ready.push(name));
        Ok(())
    }
}

fn failed_at(step: &str) -> impl Fn(RunError) -> RunError {
    move |error| error.during(format!("deployment failed at step {step}"))
}
