//! Tests of the real binary. They are one program, so that it is linked once.

mod docs;
mod evidence;
mod extends;
mod faults;
mod http;
mod hunt;
mod kubernetes;
mod kubernetes_ha;
mod kubernetes_live;
mod kubernetes_own;
mod kubernetes_versions;
mod marks;
mod proof;
mod reports;
mod scenarios;
mod secrets;
mod several_runs;
mod sim;
mod sim_outages;
mod slurm;
mod stored;
mod support;
mod sweep;
mod timelines;
mod tools;
mod xce;
