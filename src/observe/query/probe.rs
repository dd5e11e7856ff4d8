//! Finds a value at a layer that only says whether a number fits.

use super::{Exchange, Querier, QueryResult, Sending, sighting};
use crate::action::reply::ReplyKind;
use crate::config::action::Action;
use crate::verdict::checker::Question;
use crate::verdict::event::{Evidence, RunError, Shown};
use crate::verdict::number::{Number, Units};

impl Querier<'_> {
    /// The layer holds V if V fits and the next value up does not.
    pub(super) async fn probe(
        &self,
        action: &Action,
        steps: &Units,
        question: &Question,
        sending: &Sending,
    ) -> Result<QueryResult, RunError> {
        let comparison = &self.plan.layers[self.layer].comparison;
        let step = steps.get(&*question.resource).cloned().unwrap_or_else(|| Number::from(1));
        let value = question
            .value
            .as_ref()
            .and_then(|value| comparison.injected(&question.resource, value).ok());
        let seen = |exchange: &Exchange, shown| {
            Ok(Ok(vec![sighting(question, shown, exchange.evidence(None))]))
        };
        let bound = |sign: char, value: &Number| Shown::Value(format!("{sign}{value}").into());

        // What is removed is probed like zero, which always fits.
        let mut fitted = None;
        if let Some(value) = &value {
            let exchange = self.ask(action, question, Some(value), sending).await?;
            match &exchange.kind {
                ReplyKind::Good => fitted = Some(exchange.evidence(None)),
                ReplyKind::Refused(_) => return seen(&exchange, bound('<', value)),
                ReplyKind::Missing => return seen(&exchange, Shown::Absent),
                kind => return Ok(Err(exchange.failure(kind.why()))),
            }
        }
        let base = value.clone().unwrap_or_else(|| Number::from(0));
        let exchange = self.ask(action, question, Some(&(&base + &step)), sending).await?;
        match (&exchange.kind, fitted) {
            (ReplyKind::Good, _) => seen(&exchange, bound('>', &base)),
            (ReplyKind::Refused(_), Some(Evidence { source, text })) => {
                let next = exchange.evidence(None);
                let evidence = Evidence {
                    source,
                    text: format!("{text}\n{}: {}", next.source, next.text).into(),
                };
                Ok(Ok(vec![sighting(question, Shown::Value(base.to_string().into()), evidence)]))
            }
            (ReplyKind::Refused(_) | ReplyKind::Missing, _) => seen(&exchange, Shown::Absent),
            (kind, _) => Ok(Err(exchange.failure(kind.why()))),
        }
    }
}
