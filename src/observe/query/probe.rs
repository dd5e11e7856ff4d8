//! Finds a value at a layer that only says whether a number fits.

use super::{Answer, Asked, Asker, Sending, sighting};
use crate::action::reply::Meaning;
use crate::config::action::Action;
use crate::verdict::checker::Question;
use crate::verdict::event::{Evidence, RunError, Shown};
use crate::verdict::number::{Number, Units};

impl Asker<'_> {
    /// The layer holds V if V fits and the next value up does not.
    pub(super) async fn probe(
        &self,
        action: &Action,
        steps: &Units,
        question: &Question,
        sending: &Sending,
    ) -> Result<Answer, RunError> {
        let comparison = &self.plan.layers[self.layer].comparison;
        let step = steps.get(&*question.resource).cloned().unwrap_or_else(|| Number::from(1));
        let value = question
            .value
            .as_ref()
            .and_then(|value| comparison.injected(&question.resource, value).ok());
        let seen =
            |asked: &Asked, shown| Ok(Ok(vec![sighting(question, shown, asked.evidence(None))]));
        let bound = |sign: char, value: &Number| Shown::Value(format!("{sign}{value}").into());

        // What is removed is probed like zero, which always fits.
        let mut fitted = None;
        if let Some(value) = &value {
            let asked = self.ask(action, question, Some(value), sending).await?;
            match &asked.meaning {
                Meaning::Good => fitted = Some(asked.evidence(None)),
                Meaning::Refused(_) => return seen(&asked, bound('<', value)),
                Meaning::Missing => return seen(&asked, Shown::Absent),
                meaning => return Ok(Err(asked.failure(meaning.why()))),
            }
        }
        let base = value.clone().unwrap_or_else(|| Number::from(0));
        let asked = self.ask(action, question, Some(&(&base + &step)), sending).await?;
        match (&asked.meaning, fitted) {
            (Meaning::Good, _) => seen(&asked, bound('>', &base)),
            (Meaning::Refused(_), Some(Evidence { source, text })) => {
                let next = asked.evidence(None);
                let evidence = Evidence {
                    source,
                    text: format!("{text}\n{}: {}", next.source, next.text).into(),
                };
                Ok(Ok(vec![sighting(question, Shown::Value(base.to_string().into()), evidence)]))
            }
            (Meaning::Refused(_) | Meaning::Missing, _) => seen(&asked, Shown::Absent),
            (meaning, _) => Ok(Err(asked.failure(meaning.why()))),
        }
    }
}
