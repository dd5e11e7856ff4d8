//! Stops a template that would loop, or print, without end.

use std::cell::Cell;
use std::io;

use minijinja::{Error, ErrorKind, Template, Value};

/// The most numbers that all calls of `range` may give in one template.
const RANGE_LIMIT: usize = 1_000_000;

/// The most bytes that a template may give.
const TEXT_LIMIT: usize = 256 << 20;

/// The most steps of the engine in one template. It bounds loops that use no `range`.
pub(crate) const STEP_LIMIT: u64 = 10_000_000;
/// The same for a target's own report, which may loop over millions of cells.
pub(crate) const REPORT_STEP_LIMIT: u64 = 100 * STEP_LIMIT;

thread_local! {
    static COUNTED: Cell<usize> = const { Cell::new(0) };
}

struct Bounded(Vec<u8>);

/// Called before a template or an expression is filled in.
pub(crate) fn begin() {
    COUNTED.set(0);
}

pub(crate) fn render(template: &Template<'_, '_>, context: Value) -> Result<String, Error> {
    begin();
    let mut text = Bounded(Vec::new());
    match template.render_captured_to(context, &mut text) {
        Ok(_) => Ok(String::from_utf8_lossy(&text.0).into_owned()),
        Err(error) if error.kind() == ErrorKind::WriteFailure => {
            Err(past(format!("gives more than the limit of {} MiB", TEXT_LIMIT >> 20)))
        }
        Err(error) => Err(error),
    }
}

/// The usual `range`, which limits one call but not one loop inside another.
pub(crate) fn range(lower: i32, upper: Option<i32>, step: Option<i32>) -> Result<Value, Error> {
    let wide = |number: i32| number as isize;
    let numbers = minijinja::functions::range(wide(lower), upper.map(wide), step.map(wide))?;
    COUNTED.set(COUNTED.get() + numbers.len().unwrap_or_default());
    if COUNTED.get() > RANGE_LIMIT {
        return Err(past(format!(
            "takes more than the limit of {RANGE_LIMIT} numbers from `range`"
        )));
    }
    Ok(numbers)
}

fn past(limit: String) -> Error {
    Error::new(ErrorKind::InvalidOperation, format!("the template {limit}"))
}

impl io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > TEXT_LIMIT {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
