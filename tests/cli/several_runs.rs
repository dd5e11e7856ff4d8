//! Tests of several_runs.
