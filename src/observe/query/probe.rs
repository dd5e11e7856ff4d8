//! Finds a value at a layer that only says whether a value fits.

use super::{Exchange, Querier, QueryResult, Sending, sighting};
use crate::action::reply::ReplyKind;
use crate::config::probe::Probe;
use crate::verdict::Text;
use crate::verdict::checker::Question;
use crate::verdict::event::{DOES_NOT_FIT, Evidence, RunError, Shown};
use crate::verdict::number::{Number, Units};

/// Texts that no worker is likely to hold. A probe takes the first that is not the value.
const OTHER_TEXTS: [&str; 2] = ["resverify-other", "resverify-another"];

/// What a probe asks about one value, and what it shows for each answer that is not right.
struct Questions {
    /// What must fit, and what is shown if it does not. `None` if there should be no value.
    value: Option<(Text, Shown)>,
    /// What must not fit, and what is shown if it does.
    other: (Text, Shown),
}

impl Querier<'_> {
    /// The layer holds V if V fits, and the next number up or another text does not.
    pub(super) async fn probe(
        &self,
        probe: &Probe,
        steps: &Units,
        question: &Question,
        sending: &Sending,
    ) -> Result<QueryResult, RunError> {
        let Questions { value, other: (other, if_it_fits) } = self.questions(steps, question);
        let seen = |exchange: &Exchange, shown| {
            Ok(Ok(vec![sighting(question, shown, exchange.evidence(None))]))
        };
        let (action, mut fitted) = (probe.answering(), None);
        if let Some((value, if_not)) = value {
            // A no to several values does not say which of them it is for.
            let is_for_each =
                |it: &&Exchange| matches!(it.kind, ReplyKind::Good | ReplyKind::Missing);
            let exchange =
                match self.ask_together(probe, question, sending).await?.filter(is_for_each) {
                    Some(exchange) => exchange,
                    None => &self.ask(action, question, Some(value.clone()), sending).await?,
                };
            match &exchange.kind {
                ReplyKind::Good => fitted = Some((value, exchange.evidence(None))),
                ReplyKind::Refused(_) => return seen(exchange, if_not),
                ReplyKind::Missing => return seen(exchange, Shown::Absent),
                kind => return Ok(Err(exchange.failure(kind.why()))),
            }
        }
        let exchange = self.ask(action, question, Some(other), sending).await?;
        match (&exchange.kind, fitted) {
            (ReplyKind::Good, _) => seen(&exchange, if_it_fits),
            (ReplyKind::Refused(_), Some((value, Evidence { source, text }))) => {
                let next = exchange.evidence(None);
                let evidence = Evidence {
                    source,
                    text: format!("{text}\n{}: {}", next.source, next.text).into(),
                };
                Ok(Ok(vec![sighting(question, Shown::Value(value), evidence)]))
            }
            (ReplyKind::Refused(_) | ReplyKind::Missing, _) => seen(&exchange, Shown::Absent),
            (kind, _) => Ok(Err(exchange.failure(kind.why()))),
        }
    }

    fn questions(
        &self,
        steps: &Units,
        Question { resource, value, previous, .. }: &Question,
    ) -> Questions {
        let rules = &self.plan.layers[self.layer];
        let number = |text: &Text| rules.comparison.injected(resource, text).ok();
        let shown = |sign: &str, value: &dyn ToString| {
            Shown::Value([sign, &value.to_string()].concat().into())
        };
        let [less, unequal] = DOES_NOT_FIT;
        let text = value.as_ref().or(previous.as_ref());
        match text.filter(|text| rules.probes_text && number(text).is_none()) {
            // A text that was removed must fit no more.
            Some(old) if value.is_none() => {
                Questions { value: None, other: (old.clone(), shown("", old)) }
            }
            Some(text) => {
                let other = Text::from(OTHER_TEXTS[usize::from(**text == *OTHER_TEXTS[0])]);
                Questions {
                    value: Some((text.clone(), shown(unequal, text))),
                    other: (other.clone(), Shown::Conflict(vec![text.clone(), other])),
                }
            }
            // What is removed is probed like zero, which always fits.
            None => {
                let value = value.as_ref().and_then(number);
                let base = value.clone().unwrap_or(0.into());
                let next = &base + steps.get(&**resource).unwrap_or(&Number::from(1));
                let next = rules.range.of(resource).least.iter().fold(&next, Ord::max);
                Questions {
                    value: value.map(|value| (value.to_string().into(), shown(less, &value))),
                    other: (next.to_string().into(), shown(">", &base)),
                }
            }
        }
    }
}
