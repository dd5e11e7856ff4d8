//! Makes numbers that differ from each other by more than any tolerance of the target.

use crate::verdict::compare::Tolerance;
use crate::verdict::number::Number;

/// A rising series from a given number. Neighbours differ by more than the tolerance, and so
/// any two members do.
pub(super) struct Series {
    /// How many steps `number` is from the first.
    pub(super) offset: usize,
    number: Number,
    step: Number,
    /// What the number's unit multiplies it by.
    factor: Number,
}

impl Series {
    pub(super) fn new(number: Number, factor: Number) -> Self {
        Self { offset: 0, number, step: 1.into(), factor }
    }

    /// Goes forward to `offset`. A step is 1, and doubles whenever the tolerance would hide it.
    /// The doubling ends, since a tolerance with a `fraction` of 1 or more is capped by `greatest`.
    pub(super) fn advance(&mut self, offset: usize, tolerances: &[Tolerance]) -> Number {
        while self.offset < offset {
            let next = &self.number + &self.step;
            let (one, other) = (&self.number * &self.factor, &next * &self.factor);
            if tolerances.iter().all(|tolerance| tolerance.tells_apart(&one, &other)) {
                (self.number, self.offset) = (next, self.offset + 1);
            } else {
                self.step = &self.step + &self.step;
            }
        }
        self.number.clone()
    }
}
