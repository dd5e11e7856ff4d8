//! Finds the one instance that a name stands for.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::instance::Instance;
use crate::verdict::Text;
use crate::verdict::event::RunError;

#[derive(Default)]
pub(crate) struct InstanceRegistry {
    /// In the order of their starts.
    instances: RefCell<Vec<Rc<Instance>>>,
    aliases: RefCell<HashMap<String, Rc<Instance>>>,
}

impl InstanceRegistry {
    pub(crate) fn add(&self, instance: Rc<Instance>) {
        self.instances.borrow_mut().push(instance);
    }

    /// `base`, or else that with the lowest suffix which no instance has.
    pub(super) fn new_name(&self, base: &str) -> Text {
        let instances = self.instances.borrow();
        let taken = HashSet::<_>::from_iter(
            instances.iter().map(|it| &*it.name).filter(|it| it.starts_with(base)),
        );
        let mut names = [base.to_owned()].into_iter().chain((2..).map(|it| format!("{base}.{it}")));
        names.find(|name| !taken.contains(&**name)).unwrap_or_default().into()
    }

    /// The worker's latest process.
    pub(crate) fn of_worker(&self, worker: &str) -> Option<Rc<Instance>> {
        self.instances.borrow().iter().rfind(|it| it.worker.as_deref() == Some(worker)).cloned()
    }

    pub(crate) fn add_alias(&self, alias: &str, instance: Rc<Instance>) {
        self.aliases.borrow_mut().insert(alias.into(), instance);
    }

    pub(super) fn forget_aliases(&self) {
        self.aliases.borrow_mut().clear();
    }

    /// The instances of `component` that may be running.
    pub(crate) fn live(&self, component: &str) -> Vec<Rc<Instance>> {
        let mut instances = self.of(component);
        instances.retain(|instance| !instance.has_ended() && !instance.processes.is_dead());
        instances
    }

    pub(crate) fn all(&self) -> Vec<Rc<Instance>> {
        self.instances.borrow().clone()
    }

    pub(crate) fn of(&self, component: &str) -> Vec<Rc<Instance>> {
        self.instances
            .borrow()
            .iter()
            .filter(|instance| &*instance.component == component)
            .cloned()
            .collect()
    }

    /// The instance with this alias. For a component: its instances that no step has stopped, or
    /// else its last. An unexpected death plays no part, so that no race decides.
    pub(crate) fn matching(&self, name: &str) -> Vec<Rc<Instance>> {
        if let Some(instance) = self.aliases.borrow().get(name) {
            return vec![instance.clone()];
        }
        let (mut stopped, current): (Vec<_>, Vec<_>) =
            self.of(name).into_iter().partition(|instance| instance.stopped_by_step.get());
        if current.is_empty() { stopped.pop().into_iter().collect() } else { current }
    }

    pub(crate) fn find(&self, name: &str) -> Result<Rc<Instance>, RunError> {
        exactly_one(name, self.matching(name))
    }
}

/// The only one of `matching`, which are the instances that `name` can mean.
pub(crate) fn exactly_one(
    name: &str,
    matching: Vec<Rc<Instance>>,
) -> Result<Rc<Instance>, RunError> {
    match <[_; 1]>::try_from(matching) {
        Ok([instance]) => Ok(instance),
        Err(none) if none.is_empty() => {
            Err(RunError::new(format!("`{name}` has not been started")))
        }
        Err(several) => {
            let names: Vec<_> = several.iter().map(|instance| &*instance.name).collect();
            Err(RunError::new(format!(
                "`{name}` fits several instances ({}): name one with `as`",
                names.join(", ")
            )))
        }
    }
}
