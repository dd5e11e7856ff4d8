//! Tests of the real binary. They are one program, so that it is linked once.

mod kubernetes;
mod sim;
mod support;
