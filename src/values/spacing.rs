//! Moves a number on by steps that the target's tolerance cannot bridge.

use crate::verdict::compare::Tolerance;
use crate::verdict::number::Number;

/// A rising series from a given number. Where neighbours do not match, no two do.
pub(crate) struct Series {
    /// How many steps `number` is from the first.
    pub(crate) offset: usize,
    number: Number,
    step: Number,
    /// What the number's unit multiplies it by.
    factor: Number,
}

impl Series {
    pub(crate) fn new(number: Number, factor: Number) -> Self {
        Self { offset: 0, number, step: 1.into(), factor }
    }

    /// Goes forward to `offset`. A step is 1, and doubles whenever that is too little.
    /// Some step is enough, since a `fraction` of 1 or more always has a `greatest`.
    pub(crate) fn advance(&mut self, offset: usize, tolerance: &Tolerance) -> Number {
        while self.offset < offset {
            let next = &self.number + &self.step;
            if tolerance.tells_apart(&(&self.number * &self.factor), &(&next * &self.factor)) {
                (self.number, self.offset) = (next, self.offset + 1);
            } else {
                self.step = &self.step + &self.step;
            }
        }
        self.number.clone()
    }
}
