//! `when` and `unsupported` on a component or a layer: leave out what a run does not have.

use std::rc::Rc;

use super::variables::Assignment;
use crate::config::layer::Layer;
use crate::config::target::Target;
use crate::config::unsupported::Unsupported;
use crate::source::InputError;
use crate::template::scope::Scope;

impl Target {
    /// The target without the components and layers whose `when` is false in `scope`. A layer
    /// stays if its `when` needs a variable that only the running system tells.
    pub(crate) fn configured(self: &Rc<Self>, scope: &Scope) -> Result<Rc<Self>, InputError> {
        let found: Vec<_> = self.found_in_the_run().collect();
        let why = "a component's `when` is decided before anything runs";
        let early = found.iter().fold(scope.clone(), |it, name| it.with_unavailable(name, why));
        let mut components = Vec::new();
        for (name, component) in &self.components {
            if let Some(when) = &component.when
                && when.holds_if_known(&early)? == Some(false)
            {
                components.push(name.clone());
            }
        }
        let late = found.iter().fold(scope.clone(), |scope, name| scope.with_stand_in(name));
        let mut layers = Vec::new();
        for layer in &self.layers {
            let holds = layer.when.as_ref().map(|when| when.holds_if_known(&late)).transpose()?;
            let watches = |name: &String| layer.component(self) == Some(name);
            if holds == Some(Some(false)) || components.iter().any(watches) {
                layers.push(layer.name.clone());
            }
        }
        if components.is_empty() && layers.is_empty() {
            return Ok(self.clone());
        }

        let mut target = Self::clone(self);
        target.remove_layers(|layer| layers.contains(&layer.name));
        target.components.retain(|name, _| !components.contains(name));
        for component in target.components.values_mut() {
            component.value.depends_on.retain(|other| !components.contains(other));
        }
        target.left_out = layers.iter().map(ToString::to_string).chain(components).collect();
        target.validate_remains()?;
        Ok(Rc::new(target))
    }

    /// [`Self::configured`], as far as that is known without a run.
    pub(crate) fn configured_by(self, set: &[Assignment]) -> Result<Rc<Self>, InputError> {
        let scope = self.known_variables(set)?;
        Rc::new(self).configured(&scope)
    }

    /// What a removed layer fed is then fed by that layer's own feeder.
    pub(crate) fn remove_layers(&mut self, is_removed: impl Fn(&Layer) -> bool) {
        while let Some(index) = self.layers.iter().position(|layer| is_removed(layer)) {
            let removed = self.layers.remove(index).value;
            let before = index.checked_sub(1).map(|index| (*self.layers[index].name).into());
            for (place, layer) in self.layers[index..].iter_mut().enumerate() {
                let from = &mut layer.value.from;
                match from {
                    Some(name) if name.value == *removed.name => {
                        *from = removed.from.clone().or(before.clone());
                    }
                    None if place == 0 => from.clone_from(&removed.from),
                    _ => {}
                }
            }
        }
    }

    /// Why `component` is not started, if the versions in `scope` say so.
    pub(crate) fn unsupported(
        &self,
        component: &str,
        scope: &Scope,
    ) -> Result<Option<String>, InputError> {
        let spec = self.components.get(component);
        spec.map_or(Ok(None), |spec| Unsupported::first(&spec.unsupported, scope))
    }

    /// Whether no value could be followed without `component`.
    pub(crate) fn cannot_do_without(&self, component: &str) -> bool {
        self.layers.first().and_then(|layer| layer.component(self)) == Some(component)
            || self.with_dependents([component]).len() > 1
    }
}

impl Layer {
    /// Why the running system cannot show this layer, if it cannot. `scope` is the deployment's.
    pub(crate) fn unavailable(
        &self,
        target: &Target,
        scope: &Scope,
    ) -> Result<Option<String>, InputError> {
        if let Some(component) = self.component(target)
            && let reason @ Some(_) = target.unsupported(component, scope)?
        {
            return Ok(reason);
        }
        let Some(when) = &self.when else {
            return Ok(None);
        };
        let condition = when.source().trim_matches(['{', '}', ' ']);
        let reason = format!("this system cannot show the layer, which needs `{condition}`");
        Ok((!when.holds(scope)?).then_some(reason))
    }
}
