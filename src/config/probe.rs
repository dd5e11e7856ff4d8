//! The actions of a `probe`: the one that gets the answer, and those around it.

use crate::config::action::{Action, Reach};
use crate::source::InputError;
use crate::verdict::Text;
use crate::verdict::compare::Comparison;
use crate::verdict::event::Values;

/// The variable that tells the actions of one question from those of any other.
pub(crate) const PROBE_ID: &str = "probe";

#[derive(Clone, Debug)]
pub(crate) struct Probe {
    /// Those of `probe`, and then any `together`.
    pub(crate) actions: Vec<Action>,
    /// How many are of `probe`.
    count: usize,
    /// Which of them gets the answer.
    answer: usize,
}

impl Probe {
    pub(super) fn new(
        mut actions: Vec<Action>,
        together: Option<Action>,
    ) -> Result<Self, InputError> {
        let answer = actions.iter().rposition(|action| action.patterns.refused.is_some());
        let asks = |answer: &usize| actions[..=*answer].iter().any(|it| it.uses(&["value"]));
        let Some(answer) = answer.filter(asks) else {
            let error = InputError::new("this `probe` cannot tell whether a value fits")
                .hint("ask for `{{ value }}`, and give `refused` the pattern of a no");
            return Err(actions.first().into_iter().fold(error, |error, it| error.at(&it.place)));
        };
        if let Some(action) =
            together.as_ref().filter(|it| it.reach == Reach::PerCell || !it.uses(&["values"]))
        {
            let error =
                action.place.error("`together` must ask for all of a worker's values at once");
            return Err(error.hint("use `values`, and neither `resource` nor `value`"));
        }
        if let Some(action) = together.as_ref().filter(|it| it.patterns.ok.is_none()) {
            let error = action.place.error("`together` cannot tell a yes from a no");
            return Err(error.hint("give `ok` the pattern of a yes"));
        }
        let count = actions.len();
        actions.iter_mut().for_each(|action| action.reach = Reach::PerCell);
        actions.extend(together);
        let on = actions.iter().find_map(|action| action.on.clone());
        for action in &mut actions {
            if let Some(own) = action.on.as_ref().filter(|own| Some(*own) != on.as_ref()) {
                let error = own.place.error("the actions of a `probe` are for one component");
                return Err(error.hint("give only one of them `on`"));
            }
            action.on = on.clone();
        }
        Ok(Self { actions, count, answer })
    }

    pub(crate) fn answering(&self) -> &Action {
        &self.actions[self.answer]
    }

    /// The actions that one question takes.
    pub(crate) fn of_question(&self) -> &[Action] {
        &self.actions[..self.count]
    }

    pub(crate) fn is_sequence(&self) -> bool {
        self.count > 1
    }

    pub(crate) fn together(&self) -> Option<&Action> {
        self.actions.get(self.count)
    }

    /// The actions before [`Self::answering`], and those after it.
    pub(crate) fn around(&self) -> (&[Action], &[Action]) {
        (&self.actions[..self.answer], &self.actions[self.answer + 1..self.count])
    }
}

/// What `together` asks for: those of one worker's `values` that are numbers, without their units.
/// `None` if they are too few to save a call.
pub(crate) fn joint_values<'a>(
    values: impl IntoIterator<Item = (&'a Text, &'a Option<Text>)>,
    comparison: &Comparison,
) -> Option<Values> {
    let number = |(name, value): (&Text, &Option<Text>)| {
        let number = comparison.injected(name, value.as_ref()?).ok()?;
        Some((name.clone(), Some(number.to_string().into())))
    };
    Some(Values::from_iter(values.into_iter().filter_map(number))).filter(|all| all.len() > 1)
}
