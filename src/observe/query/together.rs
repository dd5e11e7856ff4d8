//! Asks a probed layer about all of a worker's values in one call, which spares one for each.

use std::collections::HashMap;

use tokio::sync::OnceCell;

use super::{Exchange, Querier, Sending};
use crate::config::probe::{Probe, joint_values};
use crate::verdict::Text;
use crate::verdict::checker::Question;
use crate::verdict::event::{RunError, Values};

/// The calls of `together` in one look, by worker.
#[derive(Default)]
pub(super) struct JointCalls(HashMap<Text, JointCall>);

struct JointCall {
    values: Values,
    /// It is made when the first of its values has its turn. `None` if its `when` is false.
    exchange: OnceCell<Option<Exchange>>,
}

impl Querier<'_> {
    pub(super) fn joint_calls(&self, groups: &[Vec<Question>]) -> JointCalls {
        let mut asked = HashMap::<_, Vec<_>>::new();
        if self.layer().observer.probe().is_some_and(|probe| probe.together().is_some()) {
            for Question { worker, resource, value, .. } in groups.iter().flatten() {
                asked.entry(worker).or_default().push((resource, value));
            }
        }
        let calls = asked.into_iter().filter_map(|(worker, values)| {
            let values = joint_values(values, &self.plan.layers[self.layer].comparison)?;
            Some((worker.clone(), JointCall { values, exchange: OnceCell::new() }))
        });
        JointCalls(calls.collect())
    }

    /// The call that has asked for the value of `question` among others, if there is one.
    pub(super) async fn ask_together<'c>(
        &self,
        probe: &Probe,
        question: &Question,
        sending: &'c Sending,
    ) -> Result<Option<&'c Exchange>, RunError> {
        let call = sending.joint_calls.0.get(&question.worker);
        let call = call.filter(|call| call.values.contains_key(&question.resource));
        let Some((action, call)) = probe.together().zip(call) else {
            return Ok(None);
        };
        let ask = async || {
            let holdings = self.holders.holdings(&question.worker);
            let scope = self.scope.with_worker(&question.worker, &holdings);
            let Some(prepared) = self.prepare(action, &scope.with_values(&call.values))? else {
                return Ok(None);
            };
            self.exchange(self.perform(prepared), sending).await.map(Some)
        };
        Ok(call.exchange.get_or_try_init(ask).await?.as_ref())
    }
}
