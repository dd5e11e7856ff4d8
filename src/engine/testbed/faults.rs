//! Pauses instances, and knows which layers a fault keeps from answering.

use super::Testbed;
use crate::verdict::Text;
use crate::verdict::event::RunError;

impl Testbed {
    pub(in crate::engine) async fn pause(
        &self,
        name: &str,
        workers: &[Text],
    ) -> Result<(), RunError> {
        for instance in self.find_all(name, workers)? {
            instance.pause().await.map_err(RunError::new)?;
        }
        Ok(())
    }

    pub(in crate::engine) fn resume(&self, name: &str, workers: &[Text]) -> Result<(), RunError> {
        self.find_all(name, workers).map(|all| all.iter().for_each(|instance| instance.resume()))
    }

    /// Whether a query of `layer` may hang, because its component or one that it needs is paused
    /// or behind a broken link. With `counts_ended`, so does one that is down.
    pub(in crate::engine) fn is_behind_fault(&self, layer: usize, counts_ended: bool) -> bool {
        let target = &*self.plan.target;
        let is_out = |component: &&str| {
            let instances = self.instances().matching(component);
            // A query of a worker whose process has ended fails at once, and the others' go on.
            let counts_ended = counts_ended && !target.is_worker(component);
            instances
                .iter()
                .any(|it| if it.has_ended() { counts_ended } else { it.is_paused.get() })
        };
        let out = target.specs().map(|(name, _)| name).filter(is_out);
        let links = self.deployment.links.broken().filter_map(|name| target.links.get(name));
        let affected = target.with_dependents(out.chain(links.map(|link| link.from.as_str())));
        match target.layers[layer].component(target) {
            Some(component) => affected.contains(component),
            // Nothing says whom its query needs.
            None => !affected.is_empty(),
        }
    }

    /// Lets every instance go on and heals every link, so that the run can end in good order.
    pub(in crate::engine) fn end_faults(&self) {
        self.deployment.links.heal_all();
        self.instances().all().iter().filter(|it| it.is_paused.get()).for_each(|it| it.resume());
    }

    /// The error of a run that has broken a link which nothing used.
    pub(in crate::engine) fn unused_link(&self) -> Option<RunError> {
        let name = self.deployment.links.unused(&self.plan)?;
        let error =
            format!("nothing connected through the link {name}, so breaking it tested nothing");
        let hint = format!("its `from` must dial the port `{{{{ link['{name}'] }}}}` of 127.0.0.1");
        Some(RunError::new(error).with_detail([hint]))
    }
}
