//! Tests of kubernetes_live.
