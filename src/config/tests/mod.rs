//! Mistakes in whole files are tested through the program, with `testdata/mistakes/`.

mod extraction;
mod files;
mod round_trip;
