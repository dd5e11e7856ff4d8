//! A template as the condition of a `when`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use minijinja::value::{Object, Value};

use super::compiled::Template;
use super::scope::Scope;
use crate::source::InputError;

impl Template {
    pub(crate) fn holds(&self, scope: &Scope) -> Result<bool, InputError> {
        let value = self.evaluate(scope)?;
        if self.is_literal() {
            let error = self.place().error("`when` must be an expression");
            return Err(error.hint(format!("write \"{{{{ {} }}}}\"", self.source())));
        }
        Ok(value.is_true())
    }

    /// `None` if it cannot be told without a variable that has only a stand-in in `scope`.
    /// `false and x` can be told without `x`.
    pub(crate) fn holds_if_known(&self, scope: &Scope) -> Result<Option<bool>, InputError> {
        if !self.uses_stand_in(scope) {
            return self.holds(scope).map(Some);
        }
        self.check(scope)?;
        let spy = Arc::new(StandInSpy { scope: scope.clone(), was_read: AtomicBool::new(false) });
        let value =
            self.expression().and_then(|it| it.eval(Value::from_dyn_object(spy.clone())).ok());
        Ok(value.filter(|_| !spy.was_read.load(Ordering::Relaxed)).map(|value| value.is_true()))
    }
}

/// The variables of `scope`, and whether a stand-in among them has been read.
#[derive(Debug)]
struct StandInSpy {
    scope: Scope,
    was_read: AtomicBool,
}

impl Object for StandInSpy {
    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        let name = name.as_str()?;
        self.was_read.fetch_or(self.scope.is_stand_in(name), Ordering::Relaxed);
        self.scope.get(name)
    }
}
