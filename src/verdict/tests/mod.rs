//! The rules of a verdict, on histories that [`builder`] makes by hand.

mod builder;

mod after_faults;
mod blame;
mod cells;
mod damage;
mod earlier_runs;
mod expects;
mod final_failures;
mod gaps;
mod injections;
mod instances;
mod known;
mod lagging;
mod latency;
mod legacy;
mod lines;
mod logs;
mod monotonic;
mod only;
mod order;
mod properties;
mod records;
mod several;
mod stored;
mod strict;
mod sums;
mod sweeps;
mod terms;
mod throughout;
mod uncertain;
mod values;
mod waiting;
mod worker_processes;
