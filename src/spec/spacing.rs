//! Moves a number on by steps that the target's tolerance cannot bridge.

use crate::verdict::compare::Tolerance;
use crate::verdict::number::{DIGIT_LIMIT, Number};

/// After this many doublings, a step has more digits than a number may.
const DOUBLINGS: usize = 4 * DIGIT_LIMIT;

/// A rising series from a given number. Where neighbours do not match, no two do.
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

    /// Goes forward to `offset`. A step is 1, and doubles whenever that is too little.
    /// `None` if no step is enough.
    pub(super) fn advance(&mut self, offset: usize, tolerance: &Tolerance) -> Option<Number> {
        while self.offset < offset {
            self.number = (0..DOUBLINGS).find_map(|_| self.try_step(tolerance))?;
            self.offset += 1;
        }
        Some(self.number.clone())
    }

    fn try_step(&mut self, tolerance: &Tolerance) -> Option<Number> {
        let next = &self.number + &self.step;
        if tolerance.tells_apart(&(&self.number * &self.factor), &(&next * &self.factor)) {
            return Some(next);
        }
        self.step = &self.step + &self.step;
        None
    }
}
