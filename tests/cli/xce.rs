//! Tests of xce.
