//! The loops that make more than one try: they make requests or steps, and read verdicts.

pub(crate) mod command_line;
pub(crate) mod hunt;
pub(crate) mod several;
pub(crate) mod sweep;
