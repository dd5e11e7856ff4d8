//! Stops a template that would loop, or print, without end.

use std::io;

use minijinja::{Error, ErrorKind, State, Template, Value};

/// The most numbers that all calls of `range` may give in one template.
const RANGE_LIMIT: usize = 1_000_000;

/// The most bytes that a template may give.
const TEXT_LIMIT: usize = 256 << 20;

/// The most steps of the engine in one template. It bounds loops that use no `range`.
pub(super) const STEP_LIMIT: u64 = 10_000_000;
/// The same for a target's own report, which may loop over millions of cells.
pub(super) const REPORT_STEP_LIMIT: u64 = 100 * STEP_LIMIT;

/// How many numbers `range` has given since the template began to be filled in.
struct RangeCount(usize);

/// A buffer that takes no more than [`TEXT_LIMIT`].
struct BoundedBuffer(Vec<u8>);

pub(super) fn render(template: &Template<'_, '_>, context: Value) -> Result<String, Error> {
    let mut text = BoundedBuffer(Vec::new());
    match template.render_captured_to(context, &mut text) {
        Ok(_) => Ok(String::from_utf8_lossy(&text.0).into_owned()),
        Err(error) if error.kind() == ErrorKind::WriteFailure => {
            Err(over_limit(format!("gives more than the limit of {} MiB", TEXT_LIMIT >> 20)))
        }
        Err(error) => Err(error),
    }
}

/// The engine's `range`, with a limit on all calls together. Its own limit is for one call.
pub(super) fn range(
    state: &mut State<'_, '_>,
    lower: i32,
    upper: Option<i32>,
    step: Option<i32>,
) -> Result<Value, Error> {
    let wide = |number: i32| number as isize;
    let numbers = minijinja::functions::range(wide(lower), upper.map(wide), step.map(wide))?;
    let RangeCount(count) = state.get_or_insert_extension(RangeCount(0));
    *count += numbers.len().unwrap_or_default();
    if *count > RANGE_LIMIT {
        return Err(over_limit(format!(
            "takes more than the limit of {RANGE_LIMIT} numbers from `range`"
        )));
    }
    Ok(numbers)
}

fn over_limit(limit: String) -> Error {
    Error::new(ErrorKind::InvalidOperation, format!("the template {limit}"))
}

impl io::Write for BoundedBuffer {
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
